# The benchmark of the collector's memory over two days of churn.

$(BUILD)/drivers/churn: $(call objects,$(call sources,tests/bench/churn agent/upload)) \
		$(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) $(AGENT_LIBS)

$(BUILD)/drivers/skipping_clock.so: tests/drivers/skipping_clock.c tests/bench/churn/skip.h
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -D_GNU_SOURCE -shared -fPIC -I. -o $@ $< $(call pkg,--cflags --libs,glib-2.0)

.PHONY: bench bench-churn

bench: bench-churn

bench-churn: test-tools $(BUILD)/drivers/churn $(BUILD)/drivers/skipping_clock.so ## Follow the collector's memory over two days of churn
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_churn.py $(BENCH_ARGS)
