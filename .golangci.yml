version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - nilerr
    - revive
    - unconvert
    - unparam
  exclusions:
    rules:
      # A package's own tests read better without its name before each word.
      - path: _test\.go
        text: "dot.imports"
formatters:
  enable:
    - gofmt
