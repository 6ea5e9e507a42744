# Kiln for arm64, tested on amd64. The agent needs a kernel, and so a guest. For the rest, qemu
# emulates only the process, which is far quicker.

EMULATE = qemu-aarch64-static -L $(SYSROOT)
EMULATED := $(addprefix $(BUILD)/emulated/,kiln kubectl-kiln kiln-collector kiln-controller)
EMULATED_UNIT_TESTS = $(patsubst %.c,$(BUILD)/%,$(wildcard $(patsubst %,tests/unit/%/test_*.c,lib cli collector controller)))

$(BUILD)/emulated/%: mk/arm64.mk
	@mkdir -p $(@D)
	@printf '#!/bin/sh\nexec $(EMULATE) $(abspath $(BUILD))/bin/$* "$$@"\n' >$@
	@chmod +x $@

.PHONY: test-arm64 test-arm64-unit test-arm64-guest test-arm64-emulated arm64-programs emulated-unit-tests

arm64-programs: programs $(EMULATED) $(BUILD)/standalone/kubectl-kiln $(BUILD)/tests/sampler/driver \
	portable-workloads $(BUILD)/workloads/burner-no-fp

emulated-unit-tests: $(EMULATED_UNIT_TESTS)
	@for each in $^; do $(EMULATE) $$each >$$each.log 2>&1 || { cat $$each.log; exit 1; }; echo "  OK  $$each"; done

test-arm64: ## Cross-build for arm64, and test all four programs under qemu (as root)
	@scripts/install-packages.sh cli build quick test cross-arm64 arm64 $(if $(CAN_RUN_CLUSTER),cluster)
	@$(MAKE) $(VENV)/.installed
	@$(MAKE) $(JOBS) ARCH=arm64 arm64-programs
	@$(MAKE) test-arm64-unit test-arm64-guest test-arm64-emulated

test-arm64-unit:
	@$(MAKE) $(JOBS) ARCH=arm64 emulated-unit-tests

test-arm64-guest:
	KILN_TEST_MACHINES=arm64 $(PYTEST) tests/arm64 tests/e2e/test_unwinding.py \
		--deselect tests/e2e/test_unwinding.py::test_musl

test-arm64-emulated:
	KILN_BIN=$(abspath build/arm64/emulated) $(PYTEST) tests/cluster/test_controller.py \
		$(patsubst %,tests/e2e/test_%.py,api_queries cli_watch push)
