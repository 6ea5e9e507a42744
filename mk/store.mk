# The collector's benchmark, and the program that simulates nodes for it.

$(BUILD)/drivers/load: $(call objects,$(call sources,tests/bench/load agent/upload)) \
		$(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) $(AGENT_LIBS)

test-programs: $(BUILD)/drivers/load

.PHONY: bench bench-store

bench: bench-store

bench-store: test-tools $(BUILD)/drivers/load ## Measure the store; PYROSCOPE=URL adds that peer
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_store.py $(BENCH_ARGS) \
		$(if $(PYROSCOPE),--pyroscope $(PYROSCOPE))
