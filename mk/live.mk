.PHONY: bench bench-live

bench: bench-live

bench-live: test-tools $(BUILD)/drivers/load ## Measure 1,000 subscribers over 100 selectors
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_live.py $(BENCH_ARGS)
