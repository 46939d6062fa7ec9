# Go is the one thing that these targets cannot install.
ifeq ($(shell command -v go),)
$(error Go 1.26 or later must be on PATH)
endif

VERSION := $(shell packaging/version.sh)
COMMIT := $(shell test -e .git && git rev-parse --verify --quiet HEAD)
STAMP = -X main.stampedVersion=$(VERSION) -X main.stampedCommit=$(COMMIT)
ARCHES := amd64 arm64 ppc64le s390x
DIST := dist

.PHONY: build dist demo test test-all unit race e2e slow soak bench bench-probe fuzz mutants lint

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
	@NODEVOUCH_TEST_KUBERNETES=1.20.3 $(MAKE) --no-print-directory e2e E2E_FILTER=cat
	@NODEVOUCH_TEST_LIBVIRT=11.3 CGO_ENABLED=0 go run ./test/setup -tests
	@NODEVOUCH_TEST_LIBVIRT=11.3 $(MAKE) --no-print-directory e2e E2E_FILTER=cat

# Neither of these needs root or the lab.
UNIT_PACKAGES = go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./... | \
	grep -vE '/test/(e2e|demo|faults|service|install|soak|bench)$$'
unit:
	CGO_ENABLED=0 go test $$($(UNIT_PACKAGES))

# The pure packages start no goroutine, and their properties take ten times as long with the race detector.
PURE = /(approver|metal3|hypervisor/(dhcp|inventory)|test/simulation)
race:
	CGO_ENABLED=1 go test -race $$($(UNIT_PACKAGES) | grep -vE '$(PURE)$$')

# Some of these tests must have a lab to themselves, so they are dealt out to several labs, which run at
# the same time. Those called TestSlow... wait for long or boot a guest, and are left to `make slow`.
E2E_LABS := 0 1 2 3
E2E_FILTER = grep -v '^TestSlow'
E2E_TESTS = grep -oh '^func Test\w*(t ' test/e2e/*_test.go | grep -o 'Test\w*' | $(E2E_FILTER)
# The longest have a lab of their own, so that they start at once and not when the others are busiest.
E2E_LONGEST = ^Test(KubeletThatRestartsInMidBootstrap|OneProcessServesClusters|WhatProvesANode)
E2E_SHARE = grep -vE '$(E2E_LONGEST)' | awk 'NR % $(words $(E2E_LABS)) == $*'
e2e-lab-longest: E2E_SHARE = grep -E '$(E2E_LONGEST)'
# More tests at once are no quicker on 2 cores, and make commands miss their own time limits.
E2E_PARALLEL = 2
e2e:
	CGO_ENABLED=1 go build -race -o bin/e2e/ ./cmd/nodevouch
	CGO_ENABLED=0 go test -c -o bin/e2e/ ./test/e2e
	@$(MAKE) --no-print-directory --jobs --keep-going --output-sync $(E2E_LABS:%=e2e-lab-%) e2e-lab-longest

e2e-lab-%:
	@tests=$$($(E2E_TESTS) | $(E2E_SHARE) | paste -sd '|'); echo "End-to-end tests, lab $*"; \
		cd test/e2e && NODEVOUCH_TEST_BUILT=bin/e2e/nodevouch \
		../../bin/e2e/e2e.test -test.parallel $(E2E_PARALLEL) -test.timeout 30m -test.run "^($$tests)\$$" $(TESTFLAGS)

# Long waits and outages, real kubelets, the demo, a real systemd in a guest, and the packages.
slow: race
	@CGO_ENABLED=0 go run ./test/setup -tests
	@CGO_ENABLED=0 go run ./test/install/setup
	@$(MAKE) --no-print-directory e2e E2E_FILTER="grep '^TestSlow'"
	CGO_ENABLED=0 go test -count=1 -p 1 -timeout 40m ./test/demo ./test/faults ./test/service ./test/install

soak bench:
	@CGO_ENABLED=0 go run ./test/setup
	@CGO_ENABLED=0 go build -o bin/$@ ./test/$@
	@exec bin/$@ $(ARGS)

# The CPU time of one probe of a guest.
bench-probe:
	@CGO_ENABLED=0 go run ./test/setup -tests
	CGO_ENABLED=0 go test ./test/e2e -run '^$$' -bench Probe -benchtime 20x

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
