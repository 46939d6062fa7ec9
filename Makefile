# Go is the one thing that these targets cannot install.
ifeq ($(shell command -v go),)
$(error Go 1.26 or later must be on PATH)
endif

VERSION := $(shell packaging/version.sh)
COMMIT := $(shell test -e .git && git rev-parse --verify --quiet HEAD)
STAMP = -X main.stampedVersion=$(VERSION) -X main.stampedCommit=$(COMMIT)
ARCHES := amd64 arm64 ppc64le s390x
DIST := dist

.PHONY: build dist demo test test-all unit e2e slow soak bench fuzz mutants lint

build:
	CGO_ENABLED=0 go build -ldflags '$(STAMP)' -o bin/nodevouch ./cmd/nodevouch

dist:
	@ARCHES='$(ARCHES)' DIST='$(DIST)' VERSION='$(VERSION)' STAMP='$(STAMP)' packaging/dist.sh

demo:
	@CGO_ENABLED=0 go run ./test/setup
	@echo "Building nodevouch and the demo."
	@CGO_ENABLED=0 go build -o bin/demo ./test/demo
	@exec bin/demo

test:
	@CGO_ENABLED=0 go run ./test/setup -tests
	@$(MAKE) --no-print-directory unit
	@$(MAKE) --no-print-directory e2e

# Adds the slow tests, and the end-to-end tests again on an old Kubernetes and on a new libvirt.
test-all: test slow
	@NODEVOUCH_TEST_KUBERNETES=1.20.3 CGO_ENABLED=0 go run ./test/setup -tests
	@NODEVOUCH_TEST_KUBERNETES=1.20.3 $(MAKE) --no-print-directory e2e
	@NODEVOUCH_TEST_LIBVIRT=11.3 CGO_ENABLED=0 go run ./test/setup -tests
	@NODEVOUCH_TEST_LIBVIRT=11.3 $(MAKE) --no-print-directory e2e

# Needs neither root nor the lab.
# The pure packages start no goroutine, and their properties take ten times as long with the race detector.
PURE = /(approver|metal3|hypervisor/(dhcp|inventory)|test/simulation)
unit:
	go test $$(go list ./... | grep -E '$(PURE)$$')
	go test -race $$(go list ./... | grep -vE '($(PURE)|/test/(e2e|demo|faults|service|install|soak|bench))$$')

# Most of these tests wait rather than compute, and some must have a lab to themselves.
# So they are dealt out to several labs, which run at the same time.
E2E_LABS := 0 1 2
E2E_TESTS = grep -oh '^func Test\w*(t ' test/e2e/*_test.go | grep -o 'Test\w*'
e2e:
	go build -race -o bin/race/ ./cmd/nodevouch
	go test -race -c -o bin/race/ ./test/e2e ./test/demo
	@$(MAKE) --no-print-directory --jobs --keep-going --output-sync $(E2E_LABS:%=e2e-lab-%) e2e-demo

e2e-lab-%:
	@tests=$$($(E2E_TESTS) | awk 'NR % $(words $(E2E_LABS)) == $*' | paste -sd '|'); echo "End-to-end tests, lab $*"; \
		cd test/e2e && ../../bin/race/e2e.test -test.parallel 3 -test.timeout 30m -test.run "^($$tests)\$$" $(TESTFLAGS)

e2e-demo:
	@echo "The demo's tests"; cd test/demo && ../../bin/race/demo.test -test.timeout 30m $(TESTFLAGS)

# Long outages, a real systemd in a guest, and the packages.
slow:
	@CGO_ENABLED=0 go run ./test/setup -tests
	@CGO_ENABLED=0 go run ./test/install/setup
	go test -count=1 -p 1 -timeout 40m ./test/faults ./test/service ./test/install

soak bench:
	@CGO_ENABLED=0 go run ./test/setup
	@CGO_ENABLED=0 go build -o bin/$@ ./test/$@
	@exec bin/$@ $(ARGS)

# A count, since a run that ends on the clock can fail with a spurious time-out.
FUZZTIME ?= 100000x
# The simulation starts at a new seed each time, and a failure prints the one that repeats it.
LABS ?= 200000
SEED ?= $(shell date +%s)
fuzz:
	go test -count=1 -timeout 0 ./test/simulation -seed $(SEED) -labs $(LABS)
	@for target in $$(go test -list '^Fuzz' ./hypervisor/dhcp | grep '^Fuzz'); do \
		echo "$$target"; go test ./hypervisor/dhcp -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 5x || exit; \
	done

# Takes each rule out of the code in turn, and requires that the simulation then fails.
mutants:
	@CGO_ENABLED=0 go run ./test/mutants $(ARGS)

# A shell script is known by its name or by its first line.
SHELL_SCRIPT = FILENAME ~ /\.(ba)?sh$$/ || /^\#!.*[\/ ](ba|da)?sh( |$$)/ { print FILENAME } { nextfile }
lint:
	test -z "$$(gofmt -l . | tee /dev/stderr)"
	golangci-lint run
	git ls-files -z --cached --others --exclude-standard | xargs -0 awk '$(SHELL_SCRIPT)' | xargs -d '\n' shellcheck --external-sources
