# What the sampler's tests and benchmark need.

SAMPLER_DRIVER := $(BUILD)/tests/sampler/driver

$(SAMPLER_DRIVER): $(call objects,$(call sources,tests/sampler)) $(BUILD)/libagent.a \
		$(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) $(AGENT_LIBS)

test-programs: $(SAMPLER_DRIVER)

build/debian/.unpacked: scripts/unpack-debian.sh
	$< amd64 $(@D)
	@touch $@

# The tests of Debian's kernel skip where it cannot be had.
test-programs: $(if $(shell command -v apt-get),build/debian/.unpacked)

.PHONY: test-arm64 guest-programs

guest-programs: $(SAMPLER_DRIVER) $(BUILD)/bin/kiln-agent portable-workloads

test-arm64: ## Cross-build the agent for arm64, and test its unwinder under qemu
	@scripts/install-packages.sh cli build quick test cross-arm64 arm64
	@$(MAKE) $(VENV)/.installed
	@$(MAKE) $(JOBS) ARCH=arm64 guest-programs
	KILN_TEST_MACHINES=arm64 $(PYTEST) tests/e2e/test_unwinding.py \
		--deselect tests/e2e/test_unwinding.py::test_musl -k 'not python'

.PHONY: bench bench-agent

bench: bench-agent

bench-agent: test-tools ## Measure the agent's stacks, CPU cost and memory beside perf (as root)
	@scripts/install-packages.sh bench-agent
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_agent.py $(BENCH_ARGS)
