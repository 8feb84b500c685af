# No image is published. These name the ones that you build.
export OPERATOR_IMAGE ?= breakwater-operator:dev
export AGENT_IMAGE    ?= breakwater-agent:dev

# Prefix for commands that start a real kube-apiserver and etcd.
WITH_CONTROL_PLANE = KUBEBUILDER_ASSETS=$$(hack/control-plane.sh) && export KUBEBUILDER_ASSETS &&

# Everything is static, apart from the race detector, which needs cgo.
export CGO_ENABLED := 0

.DEFAULT_GOAL := help
.PHONY: help build generate verify lint test test-interop test-monitoring test-e2e demo bench bench-scenarios bench-scale bench-pods \
	images docker-images dist install deploy undeploy

help: ## List the targets
	@awk -F':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build the operator, the agent and the kubectl plugin into bin/
	go build -ldflags='-s -w' -o bin/ ./cmd/...

generate: ## Regenerate code, manifests and reference pages
	hack/generate.sh
	OPERATOR_IMAGE= AGENT_IMAGE= hack/install-yaml.sh >charts/breakwater/install.yaml
	OPERATOR_IMAGE= AGENT_IMAGE= hack/install-yaml.sh config/node >charts/breakwater/node.yaml

verify: ## Fail if a generated file is out of date
	hack/verify.sh

lint: ## Run golangci-lint, go vet included, on every module
	hack/lint.sh

test: ## Run the unit and envtest suites with the race detector (no root, no cluster)
	$(WITH_CONTROL_PLANE) CGO_ENABLED=1 go test -race -timeout 20m $$(go list ./... | grep -v /test/sweep)
	go test ./test/sweep # millions of calls, which the race detector would make slow

test-interop: build ## Run third-party suites and real clients through the agent
	hack/interop.sh

test-monitoring: ## Test the alerts and the dashboard with a real Prometheus
	hack/monitoring.sh

test-e2e: ## Test on real pods: in a local cluster (root), or in kind with KIND_CLUSTER=name
	hack/e2e.sh

demo: build ## Show retries and a breaker at work (no root, no cluster)
	@$(WITH_CONTROL_PLANE) go run ./test/demo

bench: build ## Measure the agent beside other proxies, and the library beside other libraries
	hack/bench.sh

bench-scenarios: build ## Play faults to callers with no agent, with HAProxy and with the agent
	hack/scenarios.sh

bench-scale: build ## Measure the operator with 1,000 policies and 5,000 simulated agents
	$(WITH_CONTROL_PLANE) go run ./test/scale

bench-pods: build ## Measure the operator's memory among 30,000 pods, with no streaming lists
	export KUBERNETES_VERSION=1.29.4 && $(WITH_CONTROL_PLANE) go run ./test/podcache bin/breakwater-operator

images: ## Build both images as archives in dist/, with no container engine
	hack/images.sh

docker-images: ## Build both images with Docker
	docker build --target operator --tag "$$OPERATOR_IMAGE" .
	docker build --target agent --tag "$$AGENT_IMAGE" .

dist: ## Write install.yaml, for your images, and the packaged chart to dist/
	mkdir -p dist
	hack/install-yaml.sh >dist/install.yaml
	hack/helm.sh package charts/breakwater --destination dist

install: ## Install the CRDs in the current kubeconfig context
	kubectl apply -k config/crd

deploy: ## Install the CRDs and the operator, with your images, in the current kubeconfig context
	hack/install-yaml.sh | kubectl apply -f -

undeploy: ## Remove the operator, the CRDs and with them every policy
	kubectl delete --ignore-not-found -k config/default
