# The builds with sanitizers. They use clang, whose UBSan writes its reports where ASan does.

SANITIZER_CC := $(filter ccache,$(CC)) clang
# Warnings are left to the plain build: clang takes a g_autoptr lock for an unused variable.
SANITIZER_CFLAGS := -w -O1 -gline-tables-only -fno-omit-frame-pointer

# One build serves the tests and the fuzzers. clang does not define gcc's macro, and its
# pointer-overflow check would refuse NULL + 0, which is how a loop ends over an empty array.
WITH_ASAN := BUILD=build/asan CC='$(SANITIZER_CC)' CFLAGS='$(SANITIZER_CFLAGS) -D__SANITIZE_ADDRESS__ \
	-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=pointer-overflow -fno-sanitize-recover=all'
WITH_TSAN := BUILD=build/tsan CC='$(SANITIZER_CC)' CFLAGS='$(SANITIZER_CFLAGS) -fsanitize=thread'

COLLECTOR_TESTS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/collector/test_*.c))
FAULTS := $(BUILD)/drivers/faults

$(FAULTS): $(BUILD)/obj/tests/drivers/faults.o
	@mkdir -p $(@D)
	@$(LINK) $(LIBS)

ifeq ($(BUILD),build/tsan)
GLIB_WRAPPERS := $(call objects,$(call sources,tests/tsan))
$(BUILD)/bin/kiln-collector $(BUILD)/drivers/thin $(COLLECTOR_TESTS) $(FAULTS): $(GLIB_WRAPPERS)
LINK += $$(nm $(GLIB_WRAPPERS) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')
endif

.PHONY: asan-build tsan-build asan-programs tsan-programs

asan-programs: programs unit-programs fuzzers $(FAULTS) \
	$(addprefix $(BUILD)/,drivers/symbol_probe drivers/thin drivers/websocket_client tests/sampler/driver)
tsan-programs: $(BUILD)/bin/kiln-collector $(COLLECTOR_TESTS) $(FAULTS) $(BUILD)/drivers/thin

# The UI's bundle is shared, so it is made first.
asan-build: build/web/assets.c
	@$(MAKE) $(JOBS) $(WITH_ASAN) asan-programs

tsan-build: build/web/assets.c
	@$(MAKE) $(JOBS) $(WITH_TSAN) tsan-programs
	@ln -sf $(addprefix ../../bin/,kiln kiln-agent) build/tsan/bin

# With SLICE=1, as in CI, only the files that reach the most code and threads for their time.
E2E_FILES = $(patsubst %,tests/e2e/test_%.py,$(1))
TSAN_SLICE := $(call E2E_FILES,fleet live push_pods every_route)
TSAN_TESTS := $(TSAN_SLICE) tests/model $(call E2E_FILES,clickhouse store_faults api_access \
	api_queries api_server grafana memory_limits outage push renewal scraper backup store_space)
ASAN_SLICE := $(call E2E_FILES,fleet agent_stream live api_queries push grafana cli_queries)
ASAN_TESTS := tests/e2e tests/model

.PHONY: test-sanitizers test-asan test-tsan

test-sanitizers: ## Run test-asan and then test-tsan; SLICE=1 runs CI's part of each
	@$(MAKE) test-asan
	@$(MAKE) test-tsan

test-asan: test-tools ## Run the end-to-end and model tests on programs built with ASan and UBSan
	@$(MAKE) asan-build
	KILN_BUILD=build/asan KILN_TEST_MACHINES=host $(PYTEST) $(SIDE_BY_SIDE) -m 'not (alone or plain)' \
		$(if $(SLICE),$(ASAN_SLICE),$(ASAN_TESTS))

test-tsan: test-tools ## Run the collector's end-to-end and model tests under TSan
	@$(MAKE) tsan-build
	KILN_BUILD=build/tsan $(PYTEST) $(SIDE_BY_SIDE) -m 'not (alone or plain)' \
		$(if $(SLICE),$(TSAN_SLICE),$(TSAN_TESTS))
