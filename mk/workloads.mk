# Programs whose profile is known beforehand. They take no CFLAGS: how they are built is the test.

WORKLOADS := $(BUILD)/workloads
WORKLOAD_FLAGS := -std=gnu11 -D_GNU_SOURCE -I. $(WARNINGS) -O2 -g -fomit-frame-pointer
FRAME_POINTERS := -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer

# $(call workload,NAME,SOURCE,FLAGS[,COMPILER])
define workload
$(WORKLOADS)/$(1): tests/workloads/$(2) tests/workloads/spin.h
	@mkdir -p $$(@D)
	@echo "  CC  $$@"
	@$(or $(4),$(CC)) $$(WORKLOAD_FLAGS) $$< -o $$@ $(3)
endef

# Static, so that it runs in an image that holds nothing else.
$(eval $(call workload,burner,burner.c,-static $(FRAME_POINTERS)))

# Aligned, as qemu runs a loop that crosses a page at half the speed, which would change the split.
$(eval $(call workload,burner-no-fp,burner.c,-falign-functions=128))
$(eval $(call workload,shapes,shapes.c,-fno-builtin))
$(eval $(call workload,shapes-fp,shapes.c,$(FRAME_POINTERS)))
$(eval $(call workload,shapes-stripped,shapes.c,-s))
$(eval $(call workload,shapes-debug-frame,shapes.c,-fno-asynchronous-unwind-tables -fno-unwind-tables))
$(eval $(call workload,shapes-static,shapes.c,-static -DNO_DLOPEN))
$(eval $(call workload,shapes-musl,shapes.c,,musl-gcc))
$(eval $(call workload,shapes-musl-static,shapes.c,-static,musl-gcc))
$(eval $(call workload,switcher,switcher.c))
$(eval $(call workload,uname.so,uname.c,-shared -fPIC))
$(eval $(call workload,other-kernel.so,other_kernel.c,-shared -fPIC))
$(eval $(call workload,first.so,plugin.c,-shared -fPIC))
$(eval $(call workload,second.so,plugin.c,-shared -fPIC -DSECOND))

$(WORKLOADS)/go-stripped: GO_BUILD = CGO_ENABLED=0 go build -ldflags='-s -w'
$(WORKLOADS)/go-cgo: GO_BUILD = CGO_ENABLED=1 CC=$(lastword $(CC)) go build
$(WORKLOADS)/go-stripped $(WORKLOADS)/go-cgo: $(wildcard tests/workloads/go/*) | $(GO_NEEDED)
	@echo "  GO  $@"
	@cd tests/workloads/go && $(GO_BUILD) -buildvcs=false -o $(abspath $@) .

.PHONY: workloads portable-workloads

portable-workloads: $(addprefix $(WORKLOADS)/,burner shapes shapes-fp shapes-stripped \
	shapes-debug-frame shapes-static first.so second.so go-stripped go-cgo)

workloads: $(WORKLOADS)/burner
test-programs: portable-workloads $(addprefix $(WORKLOADS)/,shapes-musl shapes-musl-static \
	uname.so other-kernel.so)

$(eval $(call workload,jit,jit.c,-static))
$(eval $(call workload,paged-out,paged_out.c))
test-programs: $(WORKLOADS)/jit $(WORKLOADS)/paged-out

$(eval $(call workload,stages,gate/stages.c))
