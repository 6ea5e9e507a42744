# The collector's benchmarks, the program that simulates nodes for them, and those that change a store.

$(BUILD)/drivers/load: $(call objects,$(call sources,tests/bench/load agent/upload)) \
		$(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) $(AGENT_LIBS)

STORE_DRIVERS := $(BUILD)/drivers/thin $(BUILD)/drivers/renew $(BUILD)/drivers/widen

$(STORE_DRIVERS): $(BUILD)/drivers/%: $(BUILD)/obj/tests/drivers/%.o $(BUILD)/libcollector.a \
		$(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) $(COLLECTOR_LIBS)

test-programs: $(BUILD)/drivers/load $(STORE_DRIVERS)

.PHONY: bench bench-store bench-retention

bench: bench-store

bench-store: test-tools $(BUILD)/drivers/load ## Measure the store; PYROSCOPE=URL adds that peer
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_store.py $(BENCH_ARGS) \
		$(if $(PYROSCOPE),--pyroscope $(PYROSCOPE))

bench-retention: test-tools $(BUILD)/drivers/load $(BUILD)/drivers/skipping_clock.so $(STORE_DRIVERS) ## Keep 14 days of 50 nodes in the default volume
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_retention.py $(BENCH_ARGS)
