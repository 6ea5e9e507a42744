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
test-programs: $(if $(shell command -v apt-get),build/debian/.unpacked \
	build/kernels/bullseye/vmlinuz)

.PHONY: test-kernels

SUITES := bullseye bookworm trixie
KERNELS ?= $(SUITES) trixie,lockdown=confidentiality
AS_OLDEST = LD_PRELOAD=$(abspath $(BUILD))/workloads/other-kernel.so FAKE_KERNEL=5.10

test-kernels: test-tools $(SUITES:%=build/kernels/%/vmlinuz) ## Test the sampler on old and new kernels (as root)
	$(AS_OLDEST) KILN_TEST_MACHINES=host $(PYTEST) -m 'not alone' \
		$(patsubst %,tests/e2e/test_%.py,unwinding sampler python java wall record probe)
	$(AS_OLDEST) $(PYTEST) -m alone $(patsubst %,tests/e2e/test_%.py,sampler wall)
	KILN_TEST_MACHINES='$(KERNELS)' $(PYTEST) tests/e2e/test_unwinding.py tests/kernels

.PHONY: bench bench-agent

bench: bench-agent

bench-agent: test-tools ## Measure the agent's stacks, CPU cost and memory beside perf (as root)
	@scripts/install-packages.sh bench-agent
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_agent.py $(BENCH_ARGS)
