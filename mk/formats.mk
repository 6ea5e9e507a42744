# The file readers' fuzzers and benchmark, and the profiler whose files their tests read.

ASYNC_PROFILERS := $(foreach version,3.0 4.1,build/async-profiler/$(version)/libasyncProfiler.so)
ASYNC_PROFILER_ARCH := $(if $(filter aarch64,$(shell uname -m)),linux-arm64,linux-x64)

build/async-profiler/%/libasyncProfiler.so:
	@mkdir -p $(@D)
	mvn --quiet --batch-mode dependency:copy -Dartifact=tools.profiler:async-profiler:$* \
		-DoutputDirectory=$(@D)
	@cd $(@D) && jar xf async-profiler-$*.jar $(ASYNC_PROFILER_ARCH) && cp $(ASYNC_PROFILER_ARCH)/$(@F) .

test-programs: $(ASYNC_PROFILERS)

FUZZ_SECONDS ?= 60
LIBFUZZER := BUILD=build/fuzz CC=clang \
	CFLAGS='-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'

$(BUILD)/tests/fuzz/formats $(BUILD)/tests/fuzz/selector: $(BUILD)/%: $(BUILD)/obj/%.o \
		$(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) -fsanitize=fuzzer $(LIBS)

.PHONY: fuzz fuzz-formats fuzz-selector bench bench-formats

fuzz: fuzz-formats fuzz-selector ## Fuzz each parser for FUZZ_SECONDS

# SEEDS names folders of real profiles to start from.
define run-fuzzer
	@scripts/install-packages.sh cli build fuzz
	+@$(MAKE) $(JOBS) $(LIBFUZZER) build/fuzz/tests/fuzz/$*
	@mkdir -p build/fuzz/corpus/$*
	G_SLICE=always-malloc build/fuzz/tests/fuzz/$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
		-artifact_prefix=build/fuzz/ build/fuzz/corpus/$* $(OWN_SEEDS) $(SEEDS)
endef

fuzz-formats: OWN_SEEDS := tests/fixtures/formats

fuzz-formats fuzz-selector: fuzz-%:
	$(run-fuzzer)

bench: bench-formats ## Run every benchmark; keep the machine otherwise idle

bench-formats: test-tools
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_formats.py
