# What the sampler's tests and benchmark need.

SAMPLER_DRIVER := $(BUILD)/tests/sampler/driver

$(SAMPLER_DRIVER): $(call objects,$(call sources,tests/sampler)) $(BUILD)/libagent.a \
		$(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) $(AGENT_LIBS)

test-programs: $(SAMPLER_DRIVER)

build/debian/.unpacked: tests/sampler/unpack-debian.sh
	$< amd64 $(@D)
	@touch $@

# The tests of Debian's kernel skip where it cannot be had.
test-programs: $(if $(shell command -v apt-get),build/debian/.unpacked)

# arm64 is built against Debian's libraries, unpacked under the build folder.
ARM64_PACKAGE_LISTS := scripts/packages/cli.txt scripts/packages/build.txt
ARM64_ROOT := $(abspath build/arm64/debian)
ARM64_MAKE = PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) \
	PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig \
	GOARCH=arm64 $(MAKE) $(JOBS) BUILD=build/arm64 CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar \
	CPPFLAGS=--sysroot=$(ARM64_ROOT) LDFLAGS='$(ARM64_LDFLAGS)'
ARM64_LDFLAGS = --sysroot=$(ARM64_ROOT) $(foreach folder,lib usr/lib,\
	-L$(ARM64_ROOT)/$(folder)/aarch64-linux-gnu -Wl,-rpath-link=$(ARM64_ROOT)/$(folder)/aarch64-linux-gnu)

build/arm64/debian/.unpacked: tests/sampler/unpack-debian.sh $(ARM64_PACKAGE_LISTS)
	$< arm64 $(@D) $$(grep -h -- '-dev$$' $(ARM64_PACKAGE_LISTS))
	@touch $@

.PHONY: test-arm64 guest-programs

guest-programs: $(SAMPLER_DRIVER) $(BUILD)/bin/kiln-agent portable-workloads

test-arm64: ## Cross-build the agent for arm64, and test its unwinder under qemu
	@scripts/install-packages.sh cli build quick test arm64
	@$(MAKE) $(VENV)/.installed build/arm64/debian/.unpacked
	@$(ARM64_MAKE) guest-programs
	KILN_TEST_MACHINES=arm64 $(PYTEST) tests/e2e/test_unwinding.py \
		--deselect tests/e2e/test_unwinding.py::test_musl -k 'not python'

.PHONY: bench bench-agent

bench: bench-agent

bench-agent: test-tools ## Measure the agent's stacks, CPU cost and memory beside perf (as root)
	@scripts/install-packages.sh bench-agent
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_agent.py $(BENCH_ARGS)
