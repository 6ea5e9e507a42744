# The web UI. It is bundled into one C file, which the collector and the plugin link.

WEB_SOURCES := $(shell find web -type f)
NPM_CI = mkdir -p $(@D) && cp web/package*.json $(@D) && cd $(@D) && \
	npm ci --ignore-scripts --no-audit --no-fund --loglevel error

build/web/.installed: web/package-lock.json
	$(NPM_CI) --omit dev
	@touch $@

build/web/assets.c: $(WEB_SOURCES) build/web/.installed
	@echo "  WEB $@"
	@node web/bundle.mjs build/web/node_modules $@

$(BUILD)/libkiln.a: $(call objects,build/web/assets.c)

build/web-tools/.installed: web/package-lock.json
	$(NPM_CI)
	@touch $@

# The checkers look for packages beside the sources, so they get a copy of the sources.
.PHONY: lint-web format-web bench-web
lint-web: build/web-tools/.installed
	@rm -rf build/web-tools/src && cp -r web/. build/web-tools
	cd build/web-tools && npx --no tsc && npx --no biome ci --error-on-warnings

format-web: build/web-tools/.installed
	@cd web && ../build/web-tools/node_modules/.bin/biome check --write

lint-all: lint-web
format: format-web

bench: bench-web
bench-web: test-tools build/web-tools/.installed
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_web.py
