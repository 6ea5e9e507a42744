# The PHPs that tests run, and their benchmark.

PHPS := $(patsubst %,build/php/%/.unpacked,7.4 8.2 8.4)
OTHER_PHPS := $(patsubst %,build/php/%/.unpacked,conda-7.3 conda-8.0 conda-8.1 8.5 8.6)
ARM64_PHPS := $(patsubst %,build/php/%-arm64/.unpacked,7.4 8.2 8.4 8.5 8.6)

$(PHPS) $(OTHER_PHPS): build/php/%/.unpacked: tests/runtimes/unpack-php.sh
	$< $* amd64 $(@D)
	@touch $@

$(ARM64_PHPS): build/php/%-arm64/.unpacked: tests/runtimes/unpack-php.sh
	$< $* arm64 $(@D)
	@touch $@

# The tests skip where Debian's packages cannot be had or run.
test-programs: $(if $(and $(shell command -v apt-get),$(filter x86_64,$(shell uname -m))),$(PHPS))

test-runtimes: phps

replay-fixtures: $(if $(filter php,$(or $(SCENES),php)),phps $(ARM64_PHPS))

.PHONY: phps test-php bench bench-php

phps: $(PHPS) $(OTHER_PHPS)

test-php: test-tools phps ## Run each test of PHP's stacks on each version (as root)
	KILN_TEST_PHP=all $(PYTEST) $(wildcard tests/e2e/test_php*.py)

bench: bench-php

bench-php: test-tools ## Measure PHP profiles of Symfony and Twig beside Excimer (as root)
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_php.py $(BENCH_ARGS)
