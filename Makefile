GOLANGCI_LINT_VERSION := v2.15.0

GOLANGCI_LINT := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
NODE_DIR      := integration/testdata/node
NODE_PACKAGES := $(NODE_DIR)/node_modules/.package-lock.json

.PHONY: test lint vet simulate mutations

# Every test, under the race detector. Those that need Azurite or the JavaScript
# SDK fail here where plain `go test` would skip them. The results are not cached,
# since go test cannot see that a test depends on a program that it builds. The
# command is compiled first, so that the compiler does not compete with the tests.
# The largest simulation is too slow for the race detector, and runs without it.
# Vetting is left to `make vet`, which saves analysing every dependency twice.
# The tests on PostgreSQL are skipped without one, unless BATON_REQUIRE_POSTGRES is set.
test: $(NODE_PACKAGES)
	go build -trimpath -buildvcs=false -o /dev/null ./cmd/baton
	BATON_REQUIRE_NODE=1 go test -race -vet=off -count=1 -timeout 20m ./...
	go test -vet=off -count=1 -run 200Instances ./processor
	@command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || echo "SKIPPED: the tests that need a PostgreSQL server (package postgresql)"
	@command -v pgbouncer >/dev/null || test -x /usr/sbin/pgbouncer || echo "SKIPPED: the tests that need PgBouncer (package pgbouncer)"

# Ten thousand seeds of the simulation.
simulate:
	go test -count=1 -timeout 1h -run '^TestSimulation$$' ./processor -seeds 10000

# Breaks each promise in turn, and requires a test to fail.
mutations:
	go run ./internal/testkit/mutations

# .golangci.yml adds the live tag.
lint: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run --allow-parallel-runners ./...

vet:
	go vet ./...
	go vet -tags live ./...

$(NODE_PACKAGES): $(NODE_DIR)/package.json $(NODE_DIR)/package-lock.json
	cd $(NODE_DIR) && npm ci

$(GOLANGCI_LINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
