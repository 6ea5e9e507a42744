# The file readers' benchmark, and the profiler whose files their tests read.

ASYNC_PROFILERS := $(foreach version,3.0 4.1,build/async-profiler/$(version)/libasyncProfiler.so)
ASYNC_PROFILER_ARCH := $(if $(filter aarch64,$(shell uname -m)),linux-arm64,linux-x64)

build/async-profiler/%/libasyncProfiler.so:
	@mkdir -p $(@D)
	mvn --quiet --batch-mode dependency:copy -Dartifact=tools.profiler:async-profiler:$* \
		-DoutputDirectory=$(@D)
	@cd $(@D) && jar xf async-profiler-$*.jar $(ASYNC_PROFILER_ARCH) && cp $(ASYNC_PROFILER_ARCH)/$(@F) .

test-programs: $(ASYNC_PROFILERS)

.PHONY: bench bench-formats

bench: bench-formats ## Run every benchmark; keep the machine otherwise idle

bench-formats: test-tools
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_formats.py
