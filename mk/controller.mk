.PHONY: bench bench-controller

bench: bench-controller

bench-controller: test-tools ## Measure the controller with 5,000 pods on a real API server
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_controller.py $(BENCH_ARGS)
