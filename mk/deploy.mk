# Ways to run and ship Kiln: the demo, the image, the chart and releases.

.PHONY: image deploy demo dist packages-dist archive publish manifests lint-chart

# What the image and the release are built for: amd64, arm64 or both.
ARCHES ?= $(ARCH)
DIST := $(BUILD)/dist

image: ## Build localhost/kiln:dev with buildah, podman or docker, for ARCHES, as build/kiln-image.tar
	@scripts/image.sh build $(BUILD)/kiln-image.tar

deploy: ## Load the image on kind, or push it to IMAGE=, and install on the current context
	@scripts/deploy.sh $(BUILD)/kiln-image.tar $(HELM_ARGS)

demo: all ## Show the live profile of a bundled workload, with no cluster
	@$(MAKE) $(BUILD)/workloads/burner
	@scripts/demo.sh $(BUILD)

dist: ## Pack the programs for ARCHES, the chart and a krew manifest into build/dist
	@rm -rf $(DIST)
	@for each in $(ARCHES); do $(MAKE) ARCH=$$each DIST=$(DIST) archive || exit; done
	@scripts/index-dist.sh $(DIST) $(VERSION)

packages-dist: ## Install the Debian packages that `dist` needs for ARCHES, with sudo
	@scripts/install-packages.sh cli build standalone $(addprefix cross-,$(filter-out $(HOST_ARCH),$(ARCHES)))

archive:
	@$(MAKE) all
	@$(MAKE) standalone
	@STRIP=$(STRIP) scripts/archive.sh $(BUILD) $(VERSION) $(ARCH) $(DIST)

publish: ## Push what `image` and `dist` built to IMAGE and CHARTS, and release it on GitHub as TAG
	@scripts/publish.sh $(DIST) $(VERSION)

manifests: ## Render the chart into manifests/
	@scripts/render-manifests.sh manifests

lint-all: lint-chart

lint-chart:
	scripts/helm.sh lint --quiet --strict --kube-version 1.34.0 charts/kiln
