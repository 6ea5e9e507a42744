# The image, the chart and what is rendered from it.

.PHONY: image

image: ## Build localhost/kiln:dev with buildah, podman or docker, as build/kiln-image.tar
	@scripts/image.sh build $(BUILD)/kiln-image.tar
