GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(CURDIR)/.tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
MODULES = $(shell go list -m -f '{{.Dir}}')
ENGINE := . ./internal/queue ./internal/sched ./internal/list ./internal/histogram

.PHONY: test test-386 flakes lint bench

# Every module's tests. Those that need a database skip without scripts/with-databases.
test:
	go test -race work

test-386:
	GOARCH=386 go test -short ./...

# The engine's tests, 50 times at each of three GOMAXPROCS.
flakes:
	go test -race -count 50 -cpu 1,2,16 -timeout 60m $(ENGINE)

lint: $(GOLANGCI_LINT)
	go build work
	go vet work
	set -e; for module in $(MODULES); do echo "lint $$module"; (cd "$$module" && "$(GOLANGCI_LINT)" run --allow-parallel-runners); done

# For some rows only: make bench ARGS='-rows burst'
bench:
	go run ./bench $(ARGS)

$(GOLANGCI_LINT):
	GOWORK=off GOBIN="$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
