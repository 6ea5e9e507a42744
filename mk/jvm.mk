# The JVMs and Java programs that the tests of Java stacks run, and their benchmark.

# conda-forge has Java up to 25 for x86-64. Debian unstable has the newer ones, and arm64.
JDKS := $(patsubst %,build/jdk/%/.installed,7 8 17 21 25)
OTHER_JDKS := $(patsubst %,build/jdk/%/.installed,9 10 11 20 22 23 24)
NEW_JRES := $(patsubst %,build/jdk/%/.installed,26 27 28)
ARM64_JRES := $(patsubst %,build/jdk/arm64/%/.installed,8 11 17 21 25 28)

$(NEW_JRES): build/jdk/%/.installed:
	tests/runtimes/unpack-jre.sh $* amd64 $(@D)
	@touch $@

$(ARM64_JRES): build/jdk/arm64/%/.installed:
	tests/runtimes/unpack-jre.sh $* arm64 $(@D)
	@touch $@

$(JDKS) $(OTHER_JDKS): build/jdk/%/.installed:
	rm -rf $(@D)
	micromamba create -qy -p $(abspath $(@D)) --override-channels -c conda-forge --no-deps openjdk=$*
	@touch $@

build/java/.compiled: $(wildcard tests/workloads/java/*.java) build/jdk/17/.installed
	build/jdk/17/lib/jvm/bin/javac --release 8 -Xlint:all -Werror -d $(@D) $(filter %.java,$^)
	build/jdk/17/lib/jvm/bin/javac --release 7 -Xlint:-options -d $(@D) tests/workloads/java/Split.java
	@touch $@

# The tests skip where the JDKs cannot be had.
test-programs: $(if $(shell command -v micromamba),$(JDKS) build/java/.compiled)

.PHONY: jvms test-jvms bench bench-jvm

jvms: $(JDKS) $(OTHER_JDKS) $(NEW_JRES) build/java/.compiled

test-jvms: test-tools jvms ## Test Java stacks on every version and collector (as root)
	KILN_TEST_JAVA=all $(PYTEST) tests/e2e/test_java*.py

replay-fixtures: $(if $(filter hotspot,$(or $(SCENES),hotspot)),jvms $(ARM64_JRES))

bench: bench-jvm

bench-jvm: test-tools jvms ## Measure Java stacks and the JVM's slowdown beside async-profiler (as root)
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_jvm.py $(BENCH_ARGS)
