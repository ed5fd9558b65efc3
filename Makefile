# Development tools are built into a cache outside the tree, so that go.mod lists only what the product needs.
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/npuguard

BUF_VERSION           := v1.75.0
GOLANGCI_LINT_VERSION := v2.15.0
PROTOC_GEN_GO_VERSION := v1.36.12

BUF           := $(CACHE)/buf-$(BUF_VERSION)/buf
GOLANGCI_LINT := $(CACHE)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
PROTOC_GEN_GO := $(CACHE)/protoc-gen-go-$(PROTOC_GEN_GO_VERSION)/protoc-gen-go

# The last release. Its schemas, its state and its services must go on working with ours.
RELEASE := 8ce32dc

.PHONY: build demo test test-race test-upgrade bench dist test-packaging breaking chaos chaos-checker test-node test-monitoring test-browser test-arm64 test-chart test-cluster lint-tools lint proto

build:
	CGO_ENABLED=1 go build -o bin/ ./cmd/...

demo: build
	bin/npuguard demo

# The tests fetch kube-apiserver and etcd by themselves: see internal/testkit/kubetest.
test:
	go test -count=1 -timeout 20m ./...

# The tests that run services in their own process, under the race detector. The cores start no goroutine.
WHOLE_NODES := ./test/commands ./test/e2e ./test/fleet ./test/readers

test-race:
	go test -count=1 -timeout 20m -race $$(go list ./... | grep -Ev -e '/core$$' $(WHOLE_NODES:.%=-e '%$$'))

# The rest, with the detector in every process of each node. Those are then slow, so few run at once.
.PHONY: test-race-nodes
test-race-nodes:
	go test -count=1 -timeout 1h -race -p 1 $(WHOLE_NODES) -parallel 2

# Needs the repository's history, from which it builds the last release.
test-upgrade:
	go test -count=1 -timeout 20m -tags upgrade ./test/upgrade -release $(RELEASE)

# Fleets of 1,000 and 10,000 nodes. It fails if a target is missed, and its figures mean something only on an idle machine.
# It takes about 15 minutes on two cores. A smaller one: make bench-fleet FLEET='-sizes 300 -rows burst'
.PHONY: bench-fleet
bench-fleet:
	go test -count=1 -timeout 1h -tags bench -v -run TestBenchFleet ./test/fleet $(FLEET)

# Times the commands that read a whole fleet, on 1,000 nodes with a week of faults, and fails if a target is missed.
# It needs 1 GiB in /dev/shm. A smaller one: make bench-insight INSIGHT='-nodes 100 -days 3 -only tune'
.PHONY: bench-insight
bench-insight:
	go test -count=1 -timeout 1h -tags bench -v -run TestBenchInsight ./test/fleet -seed $(SEED) $(INSIGHT)

# Most Ascend servers are arm64, where the event filter is passed differently.
# On Debian: apt-get install gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
test-arm64:
	GOARCH=arm64 CGO_ENABLED=1 CC=aarch64-linux-gnu-gcc \
		go test -count=1 -exec "qemu-aarch64 -L /usr/aarch64-linux-gnu" ./internal/driver/dcmi

# These need Node.js 20.19 or later, with npm. The page borrows the example's type checker and linter.
NODE_MODULES := examples/node-subscriber/node_modules

$(NODE_MODULES): examples/node-subscriber/package-lock.json
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund
	touch $@

test-node: $(NODE_MODULES)
	cd examples/node-subscriber && npm run check
	go test -count=1 -tags node ./examples/node-subscriber

# On Debian: apt-get install chromium iproute2. With NPUGUARD_SCREENSHOTS=DIR it saves what it sees.
test-browser: $(NODE_MODULES)
	$(NODE_MODULES)/.bin/tsc -p internal/view/page
	$(NODE_MODULES)/.bin/oxlint --deny-warnings -D correctness -D suspicious internal/view/page/static
	go test -count=1 -timeout 20m -parallel 3 -tags browser ./test/browser

# On Debian: apt-get install prometheus
test-monitoring:
	go test -count=1 -tags monitoring ./test/monitoring

# Runs the commands of docs/start and docs/guides. It needs kubectl, helm, curl and Prometheus. One page: make test-manual PAGE=guides/why.md
.PHONY: test-manual
test-manual:
	go test -count=1 -tags manual ./test/manual -run '$(if $(PAGE),Pages/$(PAGE))'

# Installs the chart on a real cluster that lives in namespaces of its own. It needs root, and test/cluster/install.sh once.
test-cluster:
	test/cluster/run.sh

# Needs helm. It checks the chart's values and its fleet on a real API server, without a kubelet.
# It takes the last release's chart from the repository's history.
test-chart:
	go test -count=1 -tags chart ./test/chart -release $(RELEASE)

lint-tools: $(BUF) $(GOLANGCI_LINT)

lint: lint-tools
	go vet -tags bench,browser,chaos,chart,cluster,manual,monitoring,node,packaging,upgrade ./...
	$(GOLANGCI_LINT) run ./...
	shellcheck .ci/run deploy/dist.sh examples/ascend-dmi/ascend-dmi examples/collector/collect test/cluster/*.sh
	$(BUF) lint
	$(BUF) format --diff --exit-code

proto: $(BUF) $(PROTOC_GEN_GO)
	$(BUF) format --write
	PATH="$(dir $(PROTOC_GEN_GO)):$$PATH" $(BUF) generate

# A short run by default. A long one: make chaos KILLS=1000 SEED=7
# The namespace is for the small disk that it fills.
SEED  ?= 1
KILLS ?= 60
CHAOS := go test -count=1 -timeout 2h -tags chaos -v -exec 'unshare --map-root-user --mount' ./test/chaos -seed $(SEED) -kills $(KILLS)

chaos:
	$(CHAOS) -run TestChaos

# Breaks each guard once, to show that the checker can fail.
chaos-checker:
	$(CHAOS) -run TestCheckerCanFail

# Whole processes against a real API server and beside the last release, for under ten minutes. It fails if a target is missed.
# Use a quiet machine. A short trial of one measurement: make bench BENCH='-short -run Bench/storm'
bench:
	go test -count=1 -timeout 1h -tags bench -v ./test/bench -run '^TestBench$$' -release $(RELEASE) $(BENCH)

# A heap profile of each process of a node at rest. The programs are built with a file added, so the product has no code for it.
PROFILES ?= bin/heap

.PHONY: heap-profiles
heap-profiles:
	go test -count=1 -tags bench -v ./test/bench -run TestHeapProfiles -heap $(abspath $(PROFILES))

# A seeded week of faults and jobs under each value of --reset-drain. It prints the table of docs/reference/drain.md.
NODES ?= 100

.PHONY: bench-repair
bench-repair:
	go test -count=1 -timeout 1h -tags bench -v -run TestBenchRepair ./test/repair -seed $(SEED) -nodes $(NODES)

# Needs helm, and a C cross compiler for the other architecture. BASE_URL is where the archives will be, for Krew's manifest.
VERSION ?= $(shell git describe --tags --match 'v*' 2>/dev/null)
DIST    ?= dist

dist:
	deploy/dist.sh '$(VERSION)' '$(DIST)' '$(BASE_URL)'

test-packaging:
	go test -count=1 -timeout 30m -tags packaging ./test/packaging

# Schemas only grow.
breaking: $(BUF)
	$(BUF) breaking --against "$$(git rev-parse --git-common-dir)#format=git,ref=$$(git rev-parse $(RELEASE))"

$(BUF):
	GOBIN=$(@D) go install github.com/bufbuild/buf/cmd/buf@$(BUF_VERSION)

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(PROTOC_GEN_GO):
	GOBIN=$(@D) go install google.golang.org/protobuf/cmd/protoc-gen-go@$(PROTOC_GEN_GO_VERSION)
