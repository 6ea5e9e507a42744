# What agent/symbols links, and its test tool, fuzzers and benchmark.

AGENT_LIBS += -liberty -llzma

SYMBOL_PROBE := $(BUILD)/tests/tools/symbol_probe
SYMBOL_SOURCES := $(call sources,agent/symbols agent/unwind)

$(SYMBOL_PROBE): $(call objects,tests/tools/symbol_probe.c $(SYMBOL_SOURCES)) $(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) $(AGENT_LIBS)

test-programs: $(SYMBOL_PROBE)
