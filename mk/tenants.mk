# A careless tenant beside a quiet one, at the chart's memory limit. `make test` has a quarter of it.

.PHONY: test-tenants bench bench-tenants

test-tenants: test-tools ## Run tenants against each other in a 1Gi cgroup (as root); SEEDS=1-5 tries more
	TENANCY_SCALE=1 $(PYTEST) tests/e2e/test_tenants.py

bench: bench-tenants

bench-tenants: test-tools ## Time a quiet tenant beside a careless one (as root)
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_tenants.py $(BENCH_ARGS)
