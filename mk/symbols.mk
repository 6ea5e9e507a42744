# What agent/symbols links, and its test driver, fuzzers and benchmark.

AGENT_LIBS += -llzma -lzstd

SYMBOL_OBJECTS := $(call objects,$(call sources,agent/elf agent/files agent/symbols agent/unwind))

$(BUILD)/drivers/symbol_probe: $(BUILD)/obj/tests/drivers/symbol_probe.o $(SYMBOL_OBJECTS) \
		$(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) $(AGENT_LIBS)

test-programs: $(BUILD)/drivers/symbol_probe

$(BUILD)/tests/fuzz/elf $(BUILD)/tests/fuzz/frames: $(BUILD)/%: $(BUILD)/obj/%.o $(SYMBOL_OBJECTS) \
		$(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) -fsanitize=fuzzer $(AGENT_LIBS)

# A small library, and a Go table with one function of sixteen bytes.
build/fuzz/corpus/elf/seed: lib/base/backoff.c
	@mkdir -p $(@D)
	@$(CC) $(KILN_CPPFLAGS) -O2 -g -shared -fPIC -Wl,-z,noseparate-code $< -o $@
	@python3 -c 'import struct, sys; sys.stdout.buffer.write(struct.pack("<xI2x2B8Q4I10I4B7I8B", \
		0xfffffff1, 1, 8, 1, 1, 0x10000, 72, 72, 72, 159, 72, 0, 16, 16, 0, \
		0, 4, 0, 0, 1, 1, 1, 3, 0, 1, 0, 0, 0, 4, *[1] * 7, 2, 8, 16, 8, 0, 0, 0, 0))' >$@-go

.PHONY: fuzz fuzz-elf fuzz-frames bench bench-symbols

fuzz: fuzz-elf fuzz-frames
fuzz-elf: build/fuzz/corpus/elf/seed

fuzz-elf fuzz-frames: fuzz-%:
	$(run-fuzzer)

bench: bench-symbols

bench-symbols: test-tools ## Measure the symbolizer beside llvm-symbolizer
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_symbols.py $(BENCH_ARGS)
