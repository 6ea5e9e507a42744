# Compiles each bpf/x.bpf.c into a string that the agent embeds. It needs no BTF and no kernel headers
# beyond libc's: bpf/kernel.bpf.h declares what the programs read.

BPF_CLANG ?= clang
BPF_STRIP ?= llvm-strip
BPF_ARCH = $(if $(filter aarch64%,$(shell $(CC) -dumpmachine)),arm64,x86)
BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -ffile-prefix-map=$(CURDIR)=. -I. \
	-D__TARGET_ARCH_$(BPF_ARCH) -idirafter /usr/include/$(shell gcc -print-multiarch) \
	$(filter-out -Wmissing-prototypes,$(WARNINGS))
BPF_IMAGES := $(patsubst %.bpf.c,$(BUILD)/gen/%.inc,$(wildcard bpf/*.bpf.c))

$(BUILD)/gen/bpf/%.bpf.o: bpf/%.bpf.c $(wildcard bpf/*.h)
	@mkdir -p $(@D)
	@echo "  BPF $<"
	@$(BPF_CLANG) $(BPF_FLAGS) -c $< -o $@.full
	@$(BPF_STRIP) --strip-debug -o $@ $@.full

$(BUILD)/gen/bpf/%.inc: $(BUILD)/gen/bpf/%.bpf.o
	@od -An -v -tx1 -w64 $< | sed 's/ /\\x/g; s/.*/"&"/' >$@

$(call objects,$(call sources,agent tests/unit/agent)): | $(BPF_IMAGES)
