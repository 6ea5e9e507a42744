# Programs whose profile is known beforehand. They take no CFLAGS: how they are built is the test.

WORKLOADS := $(BUILD)/workloads
WORKLOAD_FLAGS := -std=gnu11 -D_GNU_SOURCE -I. $(WARNINGS) -O2 -g -fomit-frame-pointer
FRAME_POINTERS := -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer
WORKLOAD_CC = $(CC)

# $(call workload,NAME,SOURCE,FLAGS)
define workload
workloads: $(WORKLOADS)/$(1)
$(WORKLOADS)/$(1): tests/workloads/$(2) tests/workloads/spin.h
	@mkdir -p $$(@D)
	@echo "  CC  $$@"
	@$$(WORKLOAD_CC) $$(WORKLOAD_FLAGS) $$< -o $$@ $(3)
endef

# Static, so that it runs in an image that holds nothing else.
$(eval $(call workload,burner,burner.c,-static $(FRAME_POINTERS)))

.PHONY: workloads
test-programs: workloads
