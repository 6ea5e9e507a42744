# One 70/30 workload on every version of every runtime.

SPLIT_C := $(addprefix build/split/,c c-static c-musl c-musl-static)
SPLITS := $(SPLIT_C) $(addprefix build/split/,go go-stripped rust)

$(SPLIT_C): tests/workloads/split/split.c tests/workloads/spin.h
	@mkdir -p $(@D)
	$(if $(findstring musl,$@),musl-gcc,$(CC)) -I. -O2 $(if $(findstring static,$@),-static) $< -o $@

build/split/go build/split/go-stripped: tests/workloads/split/split.go | $(GO_NEEDED)
	go build $(if $(findstring stripped,$@),-ldflags='-s -w') -buildvcs=false -o $@ $<

build/rust/.installed:
	micromamba create -qy -p $(abspath $(@D)) --override-channels -c conda-forge rust
	@touch $@

build/split/rust: tests/workloads/split/split.rs build/rust/.installed
	MAKEFLAGS= build/rust/bin/rustc -O -g -C linker=$(lastword $(CC)) $< -o $@

.PHONY: test-runtimes bench bench-runtimes

test-runtimes: test-tools jvms $(SPLITS) ## Find a 70/30 split on every version of every runtime (as root)
	$(PYTEST) tests/runtimes/test_split.py

bench: bench-runtimes

bench-runtimes: test-tools jvms nodejs phps dotnets ## Measure the agent with every runtime busy at once (as root)
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_runtimes.py $(BENCH_ARGS)
