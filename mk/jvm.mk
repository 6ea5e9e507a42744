# The JVMs and Java programs that the tests of Java stacks run, and their benchmark.

JDKS := $(foreach version,17 21 25,build/jdk/$(version)/.installed)

build/jdk/%/.installed:
	rm -rf $(@D)
	micromamba create -qy -p $(abspath $(@D)) --override-channels -c conda-forge --no-deps openjdk=$*
	@touch $@

build/java/.compiled: $(wildcard tests/workloads/java/*.java) build/jdk/17/.installed
	build/jdk/17/lib/jvm/bin/javac -Xlint:all -Werror -d $(@D) $(filter %.java,$^)
	@touch $@

# The tests skip where the JDKs cannot be had.
test-programs: $(if $(shell command -v micromamba),$(JDKS) build/java/.compiled)

.PHONY: bench bench-jvm

bench: bench-jvm

bench-jvm: test-tools ## Measure Java stacks and the JVM's slowdown beside async-profiler (as root)
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_jvm.py $(BENCH_ARGS)
