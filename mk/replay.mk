# Replay: the walkers as shared libraries for both architectures, and the program that runs them.

REPLAY := $(BUILD)/replay
REPLAY_WALKERS := $(filter-out frame_pointers,$(patsubst bpf/%.bpf.c,%,$(shell grep -l ^WALKER bpf/*.bpf.c)))
REPLAY_LIBRARIES := $(foreach arch,x86_64 arm64,$(REPLAY_WALKERS:%=$(REPLAY)/$(arch)/%.so))
REPLACED := $(shell sed -n 's/^REPLACED.\([a-z_]*\).;/\1/p' tests/replay/player/replaced.h)

# $(call replay_walkers,ARCHITECTURE,BPF_ARCH)
define replay_walkers
$(REPLAY)/$(1)/%.so: bpf/%.bpf.c $(wildcard bpf/*.h tests/replay/include/bpf/*.h) tests/replay/player/walker.h
	@mkdir -p $$(@D)
	@echo "  CC  $$@"
	@$(BPF_CLANG) -std=gnu11 -g -shared -fPIC -Wl,-Bsymbolic -Itests/replay/include -I. \
		-D__TARGET_ARCH_$(2) $(filter-out -Wmissing-prototypes,$(WARNINGS)) $$< -o $$@
endef

$(eval $(call replay_walkers,x86_64,x86))
$(eval $(call replay_walkers,arm64,arm64))

$(call objects,$(call sources,tests/replay/player)): | $(BPF_IMAGES)

$(REPLAY)/player: $(call objects,$(call sources,tests/replay/player)) $(BUILD)/libagent.a \
		$(BUILD)/libkiln.a | $(REPLAY_LIBRARIES)
	@$(LINK) $(REPLACED:%=-Wl,--wrap=%) '-Wl,--export-dynamic-symbol=replay_*' $(AGENT_LIBS)

build/replay/qemu-aarch64: tests/replay/unpack-qemu.sh
	$< $@

.PHONY: replay test-replay replay-fixtures save-stack

replay: $(REPLAY)/player $(REPLAY_LIBRARIES)

test-programs: replay

test-replay: replay $(VENV)/.installed ## Replay saved stacks of both architectures, with no root
	$(PYTEST) tests/replay

replay-fixtures: replay build/replay/qemu-aarch64 $(VENV)/.installed ## Save those stacks anew; SCENES=native picks some
	@scripts/install-packages.sh replay
	PYTHONPATH=tests $(VENV)/bin/python -m replay.record $(SCENES)

save-stack: replay $(VENV)/.installed ## Save a running thread for replay: PID=N OUT=FILE.jsonl.xz [THREAD=N]
	@PYTHONPATH=tests $(VENV)/bin/python -m replay.save $(PID) $(OUT) $(if $(THREAD),--thread $(THREAD)) $(SAVE_ARGS)
