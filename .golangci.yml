version: "2"
run:
  timeout: 10m
  build-tags: [e2e]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - gosec
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      # Messages go to terminals and buffers; a lost one must not stop a move.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gosec:
      excludes:
        - G115 # The planner indexes with int32, within the snapshot's limits.
        - G404 # Searches are seeded on purpose, so that plans repeat.
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Tests read their own files and start their own programs.
      - path: (_test\.go|^test/e2e/)
        linters: [gosec]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kbal/kbal]
