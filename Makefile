GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT ?= bin/golangci-lint-$(GOLANGCI_LINT_VERSION)

# For example: make test PACKAGES=./recipes/... TESTFLAGS='-run Lock -v'
PACKAGES ?= ./...
TESTFLAGS ?=

HAVE_DOCKER := docker info >/dev/null 2>&1
NO_DOCKER := No Docker engine answered. Tests on real ZooKeeper and etcd were LEFT OUT, but for those that a COORDKIT_TEST_* variable gave a server. The memory backend was tested.

.PHONY: test lint images

# One package at a time: the fault tests use short sessions, which a busy machine would let expire.
# That would also compile one at a time, so the build comes first.
test:
	@if $(HAVE_DOCKER); then scripts/images/build.sh; fi
	@scripts/install-peers.sh
	go build -race $(PACKAGES)
	go test -race -count=1 -p 1 -timeout 15m $(TESTFLAGS) $(PACKAGES)
	@$(HAVE_DOCKER) || echo '$(NO_DOCKER)'

lint: $(GOLANGCI_LINT)
	@files=$$(gofmt -l .) && [ -z "$$files" ] || { echo "gofmt would change: $$files"; exit 1; }
	go vet $(PACKAGES)
	$(GOLANGCI_LINT) run $(PACKAGES)

images:
	scripts/images/build.sh

bin/golangci-lint-$(GOLANGCI_LINT_VERSION):
	GOBIN='$(CURDIR)/bin' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv bin/golangci-lint $@

# For example: make bench BENCHFLAGS='-stores etcd -workloads put-64 -rtt 2ms'
.PHONY: bench
bench:
	@if $(HAVE_DOCKER); then scripts/images/build.sh; fi
	go run ./bench $(BENCHFLAGS)

# For example: make soak SOAK_TIME=5m SOAK_SEED=7
SOAK_TIME ?= 30m
SOAK_SEED ?= $(shell date +%s)
SOAK_SCHEDULES ?= 12000

.PHONY: soak

soak: images
	go test -count=1 -v -timeout 0 ./contract_test/history -run Clusters -seed $(SOAK_SEED) -duration $(SOAK_TIME)
	go test -count=1 -v -timeout 0 ./contract_test/history -run Memory -seed $(SOAK_SEED) -schedules $(SOAK_SCHEDULES)
	COORDKIT_SOAK=1 go test -count=1 -v -timeout 2h ./contract_test/faults
	go test -count=1 -timeout 0 ./migrate -run Explore -seed $(SOAK_SEED) -migrations $(SOAK_SCHEDULES)
	COORDKIT_SOAK=1 go test -count=1 -v -timeout 0 ./contract_test/migration -seed $(SOAK_SEED) -duration $(SOAK_TIME)
	COORDKIT_SOAK=1 go test -count=1 -timeout 1h ./contract_test/secure

# For example: make release TARGETS='linux/amd64 darwin/arm64'
.PHONY: release

release:
	scripts/release.sh $(TARGETS)
