# What agent/symbols links, and its test driver, fuzzers and benchmark.

AGENT_LIBS += -liberty -llzma

SYMBOL_OBJECTS := $(call objects,$(call sources,agent/symbols agent/unwind))

$(BUILD)/drivers/symbol_probe: $(BUILD)/obj/tests/drivers/symbol_probe.o $(SYMBOL_OBJECTS) \
		$(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) $(AGENT_LIBS)

test-programs: $(BUILD)/drivers/symbol_probe

$(BUILD)/tests/fuzz/elf $(BUILD)/tests/fuzz/frames: $(BUILD)/%: $(BUILD)/obj/%.o $(SYMBOL_OBJECTS) \
		$(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) -fsanitize=fuzzer $(AGENT_LIBS)

build/fuzz/corpus/elf/seed: lib/base/backoff.c
	@mkdir -p $(@D)
	@$(CC) $(KILN_CPPFLAGS) -O2 -g -shared -fPIC -Wl,-z,noseparate-code $< -o $@

.PHONY: fuzz fuzz-elf fuzz-frames bench bench-symbols

fuzz: fuzz-elf fuzz-frames
fuzz-elf: build/fuzz/corpus/elf/seed

fuzz-elf fuzz-frames: fuzz-%:
	$(run-fuzzer)

bench: bench-symbols

bench-symbols: test-tools
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_symbols.py
