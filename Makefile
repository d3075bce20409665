GOLANGCI_LINT_VERSION := v2.15.0
ACTIONLINT_VERSION    := v1.7.12

GOLANGCI_LINT := .tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
ACTIONLINT    := .tools/actionlint-$(ACTIONLINT_VERSION)/actionlint
GO_TEST       := go test -vet=off -count=1 -timeout 20m
NODE_DIR      := integration/testdata/node
NODE_PACKAGES := $(NODE_DIR)/node_modules/.package-lock.json

.PHONY: test test-in-real-time test-in-virtual-time lint vet simulate mutations

# Every test, under the race detector. Those that need Azurite or the JavaScript
# SDK fail here where plain `go test` would skip them. The results are not cached,
# since go test cannot see that a test depends on a program that it builds.
# Vetting is left to `make vet`, which saves analysing every dependency twice.
# The tests on PostgreSQL are skipped without one, unless BATON_REQUIRE_POSTGRES is set,
# and likewise those on Prometheus, unless BATON_REQUIRE_PROMETHEUS is.
#
# Tests in real time mostly wait, and those in virtual time only compute, so the two kinds
# run side by side. The compiler goes first, so that it does not compete with either.
test: $(NODE_PACKAGES)
	go build -trimpath -buildvcs=false -o /dev/null ./cmd/baton
	go build -race ./...
	go -C integration/testdata/sdkv1 mod download
	$(MAKE) -j2 test-in-real-time test-in-virtual-time
	@command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || echo "SKIPPED: the tests that need a PostgreSQL server (package postgresql)"
	@command -v pgbouncer >/dev/null || test -x /usr/sbin/pgbouncer || echo "SKIPPED: the tests that need PgBouncer (package pgbouncer)"
	@command -v prometheus >/dev/null && command -v promtool >/dev/null || echo "SKIPPED: the tests that need Prometheus or promtool (package prometheus)"

test-in-real-time:
	BATON_REQUIRE_NODE=1 $(GO_TEST) -race $$(go list ./... | grep -v '/processor$$')

# These give way to the others. The largest simulation is too slow for the race detector.
test-in-virtual-time:
	nice -n 19 $(GO_TEST) -race ./processor
	nice -n 19 $(GO_TEST) -run 200Instances ./processor

# Ten thousand seeds of the simulation.
simulate:
	go test -count=1 -timeout 1h -run '^TestSimulation$$' ./processor -seeds 10000

# Breaks each promise in turn, and requires a test to fail.
mutations:
	go run ./internal/testkit/mutations

# .golangci.yml adds the live tag.
lint: $(GOLANGCI_LINT) $(ACTIONLINT)
	$(GOLANGCI_LINT) run --allow-parallel-runners ./...
	$(ACTIONLINT) .github/workflows/*.yml

vet:
	go vet ./...
	go vet -tags live ./...

$(NODE_PACKAGES): $(NODE_DIR)/package.json $(NODE_DIR)/package-lock.json
	cd $(NODE_DIR) && npm ci

$(GOLANGCI_LINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(ACTIONLINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/rhysd/actionlint/cmd/actionlint@$(ACTIONLINT_VERSION)
