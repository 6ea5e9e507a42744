# The benchmark of `kiln ci`, and the check of the workflow in docs/ci.md.

build/actionlint/bin/actionlint:
	micromamba create -qy -p $(abspath build/actionlint) --override-channels -c conda-forge \
		--no-deps actionlint

.PHONY: bench bench-gate lint-workflow

lint-workflow: build/actionlint/bin/actionlint
	$< docs/examples/github-actions.yml

lint-all: $(if $(shell command -v micromamba),lint-workflow)

bench: bench-gate

bench-gate: test-tools ## Count the false alarms and the catches of kiln ci compare (as root)
	@$(MAKE) $(WORKLOADS)/stages
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_gate.py $(BENCH_ARGS)
