# These are installed on first use, unless the variable is set to the path of your own.
TOOLS := $(CURDIR)/.tools
GOLANGCI_LINT ?= $(TOOLS)/golangci-lint-v2.15.0/golangci-lint
ACTIONLINT ?= $(TOOLS)/actionlint/1.7.12/bin/actionlint
GORELEASER ?= $(TOOLS)/goreleaser/2.11.2/bin/goreleaser

MODULES = $(shell go list -m -f '{{.Dir}}')
ENGINE := . ./internal/admit ./internal/task ./internal/queue ./internal/table ./internal/list ./internal/histogram

.PHONY: test test-oldest flakes lint bench figures explore spin linear bugs soak api apidiff test-install cross archives conda-tools

# Every module's tests. Those that need a database skip without scripts/with-databases.
test:
	scripts/test

# The root module by itself, on the oldest Go that it supports. For 32 bits: GOARCH=386 make test-oldest ARGS=-short
test-oldest:
	GOWORK=off GOTOOLCHAIN=go1.25.10 go test $(ARGS) ./...

# The engine's tests, 50 times at each of three GOMAXPROCS. It takes about two hours on 2 cores.
flakes:
	go test -race -count 50 -cpu 1,2,16 -timeout 4h $(ENGINE)

# golangci-lint has every check of go vet.
lint: $(GOLANGCI_LINT) $(ACTIONLINT)
	"$(ACTIONLINT)" .github/workflows/*.yml
	go build work
	"$(GOLANGCI_LINT)" run --allow-parallel-runners $(MODULES:%=%/...)

# For some rows only: make bench ARGS='-rows burst'
bench:
	go run ./dev/bench $(ARGS)

# Measures the figures in README.md and docs/performance.md, and writes them there. It wants a quiet machine.
figures:
	go run ./dev/bench -publish . -rounds 9 $(ARGS)
	go run ./dev/bench -publish . -billion
	go run ./dev/bench/overload -publish .

# The checks of docs/verification.md. Their quick forms are in .ci/run.
explore:
	go run ./dev/verify explore -seeds 10000 -timeout 60m

spin:
	scripts/spin

linear:
	go test -v ./dev/verify/linear -histories 100000

bugs:
	go run ./dev/verify bugs

soak:
	go run ./dev/verify/soak

# Adds new names to the record of the API, which the tests hold the code to.
api:
	go test ./dev/verify/api -record

# Fails on a change that breaks a program written for the last release.
apidiff:
	scripts/apidiff

test-install: $(GORELEASER)
	GORELEASER="$(GORELEASER)" scripts/test-install

# The library, for the other systems and the other processor that the command is released for.
# It is only compiled, which is quicker without optimising.
cross:
	GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' .
	GOOS=windows GOARCH=amd64 go build -gcflags='all=-N -l -dwarf=false' .

# The command, for all of them: make archives VERSION=v0.1.0
archives: $(GORELEASER)
	VERSION="$(or $(VERSION),$(error set VERSION, as in VERSION=v0.1.0))" "$(GORELEASER)" release --snapshot --clean

conda-tools: $(ACTIONLINT) $(GORELEASER)

# From source: conda-forge's 2.12 takes some methods of generic types for unused.
$(TOOLS)/golangci-lint-%/golangci-lint:
	GOWORK=off GOBIN="$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*

# The stem is NAME/VERSION/bin/NAME.
$(TOOLS)/%:
	micromamba create --yes --quiet --prefix "$(TOOLS)/$(subst /bin,,$(*D))" --override-channels --channel conda-forge $(subst /,=,$(subst /bin,,$(*D)))
