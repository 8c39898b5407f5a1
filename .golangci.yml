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

        # app -> doctor -> daemon -> admin -> queue -> admission -> schema -> fleet -> database; see docs/architecture.md.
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
            - { pkg: database/sql, desc: SQL is with the feature that owns it }
        engine-and-finder-know-no-site:
          files: ["${base-path}/{internal/engine,internal/backlog}/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/queuety-worker/queuety-worker/internal/attempt, github.com/queuety-worker/queuety-worker/internal/rows, github.com/queuety-worker/queuety-worker/internal/timing]
          deny:
            - { pkg: database/sql, desc: they have no SQL }
        sources:
          files: ["${base-path}/internal/{queue,hooks,history,cron,actions}/**", "!$test"]
          deny:
            - { pkg: github.com/queuety-worker/queuety-worker/bridge, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/internal/admin, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/internal/network, desc: imports point one way }
        # These serve any source of work, so they know none.
        admission-fleet-and-schema:
          files: ["${base-path}/internal/{admission,fleet,schema}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/queuety-worker/queuety-worker/internal/advice
            - github.com/queuety-worker/queuety-worker/internal/attempt
            - github.com/queuety-worker/queuety-worker/internal/database
            - github.com/queuety-worker/queuety-worker/internal/engine
            - github.com/queuety-worker/queuety-worker/internal/fleet
            - github.com/queuety-worker/queuety-worker/internal/policy
            - github.com/queuety-worker/queuety-worker/internal/rows
            - github.com/queuety-worker/queuety-worker/internal/schema
            - github.com/queuety-worker/queuety-worker/internal/site
            - github.com/queuety-worker/queuety-worker/internal/timing
            - github.com/queuety-worker/queuety-worker/internal/words
            - github.com/queuety-worker/queuety-worker/jobs
          deny:
            - { pkg: github.com/queuety-worker/queuety-worker/, desc: imports point one way }
        database:
          files: ["${base-path}/internal/database/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/queuety-worker/queuety-worker/internal/advice
            - github.com/queuety-worker/queuety-worker/internal/attempt
            - github.com/queuety-worker/queuety-worker/internal/site
            - github.com/queuety-worker/queuety-worker/internal/timing
          deny:
            - { pkg: github.com/queuety-worker/queuety-worker/, desc: imports point one way }
        public-faces:
          files: ["${base-path}/{limiter,wpdb}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/queuety-worker/queuety-worker/internal/admission
            - github.com/queuety-worker/queuety-worker/internal/database
            - github.com/queuety-worker/queuety-worker/internal/policy
            - github.com/queuety-worker/queuety-worker/internal/rows
            - github.com/queuety-worker/queuety-worker/internal/schema
            - github.com/queuety-worker/queuety-worker/jobs
            - github.com/queuety-worker/queuety-worker/wpdb
          deny:
            - { pkg: github.com/queuety-worker/queuety-worker/, desc: imports point one way }
        bridge:
          files: ["${base-path}/bridge/**", "!$test"]
          deny:
            - { pkg: github.com/queuety-worker/queuety-worker/internal/admission, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/internal/database, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/internal/engine, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/internal/queue, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/limiter, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/wpdb, desc: imports point one way }
        # jobstest stands in for the worker, and so gives a handler what wpdb would.
        jobs:
          files: ["${base-path}/jobs/*.go", "!$test"]
          deny:
            - { pkg: github.com/queuety-worker/queuety-worker/bridge, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/limiter, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/internal/engine, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/wpdb, desc: imports point one way }
            - { pkg: github.com/queuety-worker/queuety-worker/internal/database, desc: jobs has no SQL }
            - { pkg: database/sql, desc: jobs has no SQL }
            - { pkg: github.com/go-sql-driver/mysql, desc: jobs has no SQL }
            - { pkg: github.com/jmoiron/sqlx, desc: jobs has no SQL }
            - { pkg: os/exec, desc: jobs starts no processes }
