# The benchmark of `kiln ci`.

.PHONY: bench bench-gate

bench: bench-gate

bench-gate: test-tools ## Count the false alarms and the catches of kiln ci compare (as root)
	@$(MAKE) $(WORKLOADS)/stages
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_gate.py $(BENCH_ARGS)
