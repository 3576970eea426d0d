version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      rules:
        wire:
          files: ["**/wire/**", "!$test"]
          list-mode: lax
          allow: [github.com/pgweave/pgweave/fdw/types]
          deny: &project [{ pkg: github.com/pgweave/pgweave, desc: see docs/architecture.md }]
        stages:
          files: ["**/fdw/**", "**/sqlfront/**", "**/pushdown/**", "!**/fdwtest/**", "!$test"]
          list-mode: lax
          allow: [github.com/pgweave/pgweave/fdw]
          deny: *project
        adapters:
          files: ["**/adapters/**", "!$test"]
          list-mode: lax
          allow: [github.com/pgweave/pgweave/fdw, github.com/pgweave/pgweave/adapters]
          deny: *project
        catalog:
          files: ["**/internal/catalog/**", "!$test"]
          list-mode: lax
          allow: [github.com/pgweave/pgweave/fdw, github.com/pgweave/pgweave/internal/catalog]
          deny: *project
        engine:
          files: ["**/internal/engine/**", "!$test"]
          list-mode: lax
          allow: [github.com/pgweave/pgweave/fdw, github.com/pgweave/pgweave/internal/engine]
          deny: *project
        duckdb:
          files: ["!**/internal/engine/**", "!**/e2e/**"]
          list-mode: lax
          deny: [{ pkg: github.com/duckdb, desc: only internal/engine touches DuckDB }]
formatters:
  enable: [gofmt]
