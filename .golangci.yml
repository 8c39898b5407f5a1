version: "2"

run:
  timeout: 10m

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/queuety-worker/queuety-worker]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - testifylint
    - unconvert
    - unparam

  exclusions:
    presets:
      - std-error-handling # unchecked Close, Flush, Remove and printing

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    rowserrcheck:
      packages: [github.com/jmoiron/sqlx]
    depguard:
      rules:
        test-packages:
          files: ["$all", "!$test", "!${base-path}/test/rig/rigtest/**", "!${base-path}/test/e2e/**"]
          deny:
            - { pkg: testing, desc: only for tests }
            - { pkg: net/http/httptest, desc: only for tests }
            - { pkg: github.com/stretchr/testify, desc: only for tests }
            - { pkg: go.uber.org/goleak, desc: only for tests }
            - { pkg: pgregory.net/rapid, desc: only for tests }
            - { pkg: github.com/queuety-worker/queuety-worker/test/rig/rigtest, desc: only for tests }
        test-tooling-is-not-shipped:
          files:
            - "${base-path}/*.go"
            - "${base-path}/{app,bridge,examples,internal,jobs,limiter,wpdb}/**"
            - "!$test"
          deny:
            - { pkg: github.com/queuety-worker/queuety-worker/test, desc: not part of the product }
        rig-stands-alone:
          files: ["${base-path}/test/rig/*.go", "!$test"]
          deny:
            - { pkg: github.com/queuety-worker/queuety-worker, desc: every package's tests import the rig }

        # app -> doctor -> daemon -> queue -> limiter -> wpdb -> jobs, queue -> backlog, queue -> worker, and daemon -> bridge -> jobs.
        only-app-knows-flags:
          files: ["${base-path}/{bridge,internal,jobs,limiter,wpdb}/**", "!$test"]
          deny:
            - { pkg: github.com/urfave/cli, desc: app parses flags and passes plain options }
            - { pkg: github.com/queuety-worker/queuety-worker/app, desc: imports point one way }
        daemon-is-on-top:
          files: ["${base-path}/{bridge,internal,jobs,limiter,wpdb}/**", "!${base-path}/internal/doctor/**", "!$test"]
          deny:
            - { pkg: github.com/queuety-worker/queuety-worker/internal/daemon, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/internal/doctor, desc: imports point one way }
        app-wires-no-worker:
          files: ["${base-path}/app/**", "!$test"]
          deny:
            - { pkg: github.com/queuety-worker/queuety-worker/internal/engine, desc: the wiring is in internal/daemon }
            - { pkg: github.com/queuety-worker/queuety-worker/internal/network, desc: the wiring is in internal/daemon }
        engine-and-finder-know-no-site:
          files: ["${base-path}/{internal/engine,internal/backlog}/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/queuety-worker/queuety-worker/internal/attempt, github.com/queuety-worker/queuety-worker/internal/rows]
          deny:
            - { pkg: database/sql, desc: they have no SQL }
        queue:
          files: ["${base-path}/internal/queue/**", "!$test"]
          deny:
            - { pkg: github.com/queuety-worker/queuety-worker/bridge, desc: imports point one way }
            - { pkg: database/sql, desc: SQL is in wpdb }
        limiter:
          files: ["${base-path}/limiter/**", "!$test"]
          deny:
            - { pkg: github.com/queuety-worker/queuety-worker/bridge, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/internal/engine, desc: imports point one way }
        wpdb:
          files: ["${base-path}/wpdb/**", "!$test"]
          deny:
            - { pkg: github.com/queuety-worker/queuety-worker/bridge, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/limiter, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/internal/engine, desc: imports point one way }
        bridge:
          files: ["${base-path}/bridge/**", "!$test"]
          deny:
            - { pkg: github.com/queuety-worker/queuety-worker/limiter, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/internal/engine, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/wpdb, desc: imports point one way }
        jobs:
          files: ["${base-path}/jobs/**", "!$test"]
          deny:
            - { pkg: github.com/queuety-worker/queuety-worker/bridge, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/limiter, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/internal/engine, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/wpdb, desc: imports point one way }
            - { pkg: database/sql, desc: jobs has no SQL }
            - { pkg: github.com/go-sql-driver/mysql, desc: jobs has no SQL }
            - { pkg: github.com/jmoiron/sqlx, desc: jobs has no SQL }
            - { pkg: os/exec, desc: jobs starts no processes }
