# The fuzzers, one for each tests/fuzz/*.c. They are linked in the build that has ASan.

FUZZERS := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_SECONDS ?= 60
FUZZ := $(BUILD)/tests/fuzz

$(FUZZ)/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) $(BUILD)/libkiln.a -fsanitize=fuzzer $(WRAPPED:%=-Wl,--wrap=%) $(AGENT_LIBS) $(COLLECTOR_LIBS)

$(FUZZ)/assembly $(FUZZ)/elf $(FUZZ)/frames: $(BUILD)/libagent.a
$(FUZZ)/formats: $(BUILD)/obj/tests/fuzz/support/mutator.o
$(addprefix $(FUZZ)/,agent_stream peer_stream push live): \
	$(call objects,$(call sources,tests/fuzz/support)) $(BUILD)/libcollector.a
$(FUZZ)/agent_stream: WRAPPED := registry_free
$(FUZZ)/live: WRAPPED := ws_peer_send ws_peer_backlog

.PHONY: fuzzers fuzz $(FUZZERS:%=fuzz-%)

fuzzers: $(FUZZERS:%=$(FUZZ)/%)

fuzz: $(FUZZERS:%=fuzz-%) ## Run each fuzzer for FUZZ_SECONDS; fuzz-NAME runs one

# SEEDS names folders of more inputs to start from.
$(FUZZERS:%=fuzz-%): fuzz-%:
	@scripts/install-packages.sh cli build quick
	@$(MAKE) $(JOBS) $(VENV)/.installed build/web/assets.c
	@$(MAKE) $(JOBS) $(WITH_ASAN) build/asan/tests/fuzz/$*
	PYTHONPATH=tests $(VENV)/bin/python -m fuzz.runner $* -max_total_time=$(FUZZ_SECONDS) $(SEEDS)
