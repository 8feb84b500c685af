version: "2"

run:
  build-tags: [e2e, interop, monitoring]
  allow-serial-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - dupl
    - durationcheck
    - errname
    - errorlint
    - ginkgolinter
    - gocheckcompilerdirectives
    - gocritic
    - gocyclo
    - intrange
    - makezero
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        agent:
          files:
            - "**/internal/{agent,agentconfig,breaker,classify,executor,fleet,operation,outcome,rule,sendqueue,window}/**"
            - "**/pkg/**"
            - "!$test"
          deny:
            - {pkg: k8s.io, desc: the agent and the library link no Kubernetes package}
            - {pkg: sigs.k8s.io, desc: the agent and the library link no Kubernetes package}
    gocyclo:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: lax
    presets: [std-error-handling] # Close, Flush and printing
    rules:
      # Ginkgo and Gomega are made to be dot-imported.
      - {path: _test\.go, linters: [revive], text: dot-imports}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/breakwater-dev/breakwater]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
