# What agent/symbols links, and its test driver and benchmark.

AGENT_LIBS += -llzma -lzstd

SYMBOL_OBJECTS := $(call objects,$(call sources,agent/elf agent/confine agent/files agent/managed agent/symbols agent/unwind))

$(BUILD)/drivers/symbol_probe: $(BUILD)/obj/tests/drivers/symbol_probe.o $(SYMBOL_OBJECTS) \
		$(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) $(AGENT_LIBS)

test-programs: $(BUILD)/drivers/symbol_probe

.PHONY: bench bench-symbols test-elf

test-elf: test-tools ## Parse every ELF file below FOLDERS, and compare lines with llvm-symbolizer
	PYTHONPATH=tests $(VENV)/bin/python tests/symbols/sweep.py $(or $(FOLDERS),/usr build)

bench: bench-symbols

bench-symbols: test-tools ## Measure the symbolizer beside llvm-symbolizer
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_symbols.py $(BENCH_ARGS)
