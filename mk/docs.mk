# The generated pages of docs/reference, and the checks of all pages.

.PHONY: docs lint-docs

docs: all ## Rewrite the reference of commands, flags, chart values and metrics from their source
	python3 scripts/generate_docs.py $(BUILD)/bin docs/reference

lint-all: lint-docs

lint-docs: programs
	python3 scripts/generate_docs.py --check $(BUILD)/bin docs/reference
	python3 scripts/check_links.py .
