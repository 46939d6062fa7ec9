version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - lll
    - nilerr
    - revive
    - unconvert
    - unparam
  settings:
    lll:
      line-length: 120
    # A strict rule lists all that may be imported, and a lax one only this module's packages.
    depguard:
      rules:
        inventory:
          list-mode: strict
          files: ["**/hypervisor/inventory/*.go", "!$test"]
          allow:
            - $gostd
        pure:
          list-mode: strict
          files: ["**/approver/*.go", "**/metal3/*.go", "**/internal/proof/{plan,decide,certificate}.go", "!$test"]
          allow:
            - $gostd
            - github.com/nodevouch/nodevouch/hypervisor/inventory
        # The standard library does input and output too. Package net stays allowed, since it parses MACs.
        no-input-or-output:
          list-mode: lax
          files:
            - "**/hypervisor/inventory/*.go"
            - "**/approver/*.go"
            - "**/metal3/*.go"
            - "**/internal/proof/{plan,decide,certificate}.go"
            - "**/internal/snapshot/*.go"
            - "!**/internal/snapshot/read.go"
            - "!$test"
          deny:
            - {pkg: os, desc: &pure this package is pure}
            - {pkg: syscall, desc: *pure}
            - {pkg: log, desc: *pure}
            - {pkg: net/http, desc: *pure}
            - {pkg: crypto/tls, desc: *pure}
            - {pkg: golang.org/x/sys, desc: *pure}
            - {pkg: github.com/sirupsen/logrus, desc: *pure}
            - {pkg: k8s.io, desc: *pure}
        sources:
          list-mode: lax
          files: ["**/hypervisor/*/**/*.go", "**/hypervisor/*/*.go", "!$test"]
          deny: &module
            - pkg: github.com/nodevouch/nodevouch/
              desc: see the layout in docs/architecture.md
          allow:
            - github.com/nodevouch/nodevouch/hypervisor/inventory
            - github.com/nodevouch/nodevouch/hypervisor/dhcp
            - github.com/nodevouch/nodevouch/hypervisor/files
            - github.com/nodevouch/nodevouch/hypervisor/libvirt
            - github.com/nodevouch/nodevouch/internal/queue
        hypervisor:
          list-mode: lax
          files: ["**/hypervisor/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/nodevouch/nodevouch/hypervisor/
        cluster:
          list-mode: lax
          files: ["**/internal/cluster/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/nodevouch/nodevouch/hypervisor/inventory
            - github.com/nodevouch/nodevouch/approver
            - github.com/nodevouch/nodevouch/metal3
            - github.com/nodevouch/nodevouch/internal/rbac
            - github.com/nodevouch/nodevouch/internal/userfile
        proof:
          list-mode: lax
          files: ["**/internal/proof/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/nodevouch/nodevouch/hypervisor/inventory
            - github.com/nodevouch/nodevouch/hypervisor/probe
            - github.com/nodevouch/nodevouch/internal/queue
        snapshot:
          list-mode: lax
          files: ["**/internal/snapshot/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/nodevouch/nodevouch/hypervisor/inventory
            - github.com/nodevouch/nodevouch/approver
            - github.com/nodevouch/nodevouch/metal3
        screen:
          list-mode: lax
          files: ["**/internal/screen/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/nodevouch/nodevouch/internal/snapshot
        publish:
          list-mode: lax
          files: ["**/internal/publish/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/nodevouch/nodevouch/hypervisor/inventory
            - github.com/nodevouch/nodevouch/approver
            - github.com/nodevouch/nodevouch/metal3
            - github.com/nodevouch/nodevouch/internal/snapshot
            - github.com/nodevouch/nodevouch/internal/screen
  exclusions:
    rules:
      # A package's own tests read better without its name before each word.
      - path: _test\.go
        text: "dot.imports"
formatters:
  enable:
    - gofmt
