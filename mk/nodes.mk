# Guests under qemu. Debian's kernels are in build/kernels/SUITE and build/arm64/kernels/SUITE.

KERNEL_SUITES := bullseye bookworm trixie sid
CAN_RUN_NODES := $(and $(filter 0,$(shell id -u)),$(shell command -v apt-get))

build/kernels/%/vmlinuz: tests/nodes/unpack-kernel.sh
	$< $* amd64 $(@D)

build/arm64/kernels/%/vmlinuz: tests/nodes/unpack-kernel.sh
	$< $* arm64 $(@D)

$(BUILD)/nodes/debian/.unpacked: scripts/unpack-debian.sh
	$< $(ARCH) $(@D) systemd runc apparmor
	@touch $@

build/nodes/seccomp.json: tests/nodes/unpack-seccomp.sh
	$< $@

build/nodes/policy.33: tests/nodes/policy.cil
	secilc --policyvers 33 --output $@ --filecontext /dev/null $<

.PHONY: test-nodes node-programs

node-programs: $(BUILD)/bin/kiln-agent $(BUILD)/bin/kiln-collector $(BUILD)/workloads/burner-no-fp \
	$(BUILD)/nodes/debian/.unpacked build/nodes/seccomp.json

# What `make test` runs.
NODE_SLICE := tests/nodes/test_debian.py::test_the_default_chart_works_where_perf_events_need_sys_admin
test-programs: $(if $(CAN_RUN_NODES),node-programs build/kernels/bookworm/vmlinuz)

test-nodes: ## Run the chart's agent on several kernels under qemu, and on an IPv6-only cluster
	@scripts/install-packages.sh cli build quick test cluster cross-arm64 arm64 nodes
	@$(MAKE) $(JOBS) $(VENV)/.installed node-programs build/nodes/policy.33 \
		$(KERNEL_SUITES:%=build/kernels/%/vmlinuz) \
		$(patsubst %,build/arm64/kernels/%/vmlinuz,bullseye trixie)
	@$(MAKE) $(JOBS) ARCH=arm64 node-programs
	$(PYTEST) --numprocesses 2 --dist loadgroup tests/nodes
	@$(if $(PYTEST_ARGS),,$(MAKE) test-ipv6)
