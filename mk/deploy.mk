# Ways to run and ship Kiln: the demo, the image, the chart and the release archive.

.PHONY: image deploy demo dist manifests lint-chart

image: ## Build localhost/kiln:dev with buildah, podman or docker, as build/kiln-image.tar
	@scripts/image.sh build $(BUILD)/kiln-image.tar

deploy: ## Load the image on kind, or push it to IMAGE=, and install on the current context
	@scripts/deploy.sh $(BUILD)/kiln-image.tar $(HELM_ARGS)

demo: all ## Show the live profile of a bundled workload, with no cluster
	@$(MAKE) $(BUILD)/workloads/burner
	@scripts/demo.sh $(BUILD)

dist: all ## Pack the programs, the chart and a krew manifest into build/dist
	@scripts/dist.sh $(BUILD) $(VERSION)

manifests: ## Render the chart into manifests/
	@scripts/render-manifests.sh manifests

lint-all: lint-chart

lint-chart:
	scripts/helm.sh lint --quiet --strict --kube-version 1.34.0 charts/kiln
