# What the tests and benchmark of Python and wall time need.

PYTHONS := build/pythons

$(PYTHONS)/3.9/package: tests/runtimes/pythons.sh
	@mkdir -p build
	$< $(PYTHONS)
	@touch $@

# Built for the stable ABI, so that every version loads it.
build/python/native.abi3.so: tests/runtimes/python_extension.c $(PYTHONS)/3.9/package
	@mkdir -p $(@D)
	@$(CC) -O2 -g -shared -fPIC -isystem $(PYTHONS)/3.9/include/python3.9 $< -o $@

# An interpreter that is all in libpython, as in the official container images.
build/python/embedded: tests/runtimes/python_embedded.c $(PYTHONS)/3.9/package
	@mkdir -p $(@D)
	@$(CC) -O2 $< -o $@ $(PYTHONS)/3.9/lib/libpython3.9.so -Wl,-rpath,$(abspath $(PYTHONS))/3.9/lib

# One with no dynamic symbols. The linker warns of each function of glibc's that loads a library.
build/python/static: tests/runtimes/python_embedded.c
	@mkdir -p $(@D)
	@$(CC) -O2 -static $< -o $@ -lpython3.11 -lexpat -lz -lm 2>$@.log || { cat $@.log; exit 1; }

build/pythons-arm64/.unpacked: tests/runtimes/pythons-arm64.sh
	$< $(@D)

replay-fixtures: $(PYTHONS)/3.9/package build/pythons-arm64/.unpacked

test-programs: $(BUILD)/workloads/switcher

# The tests skip where the interpreters cannot be had.
test-programs: $(if $(shell command -v micromamba),build/python/native.abi3.so build/python/embedded)

.PHONY: test-python bench bench-python bench-wall

test-python: test-tools ## Run each test of Python's stacks on each interpreter (as root)
	@scripts/install-packages.sh python
	@$(MAKE) build/python/static
	KILN_TEST_PYTHONS=all $(PYTEST) $(wildcard tests/e2e/test_python*.py)

bench: bench-python bench-wall

bench-python: test-tools ## Measure Python profiles beside py-spy (as root)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --upgrade --target build/py-spy py-spy==0.4.2
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_python.py $(BENCH_ARGS)

bench-wall: test-tools ## Measure what wall time costs a server that switches often (as root)
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_wall.py $(BENCH_ARGS)
