# `make ARCH=arm64 TARGET` builds for the other architecture, amd64 or arm64, into build/arm64. It
# compiles against Debian's libraries, which it unpacks there.

HOST_ARCH := $(subst aarch64,arm64,$(subst x86_64,amd64,$(shell uname -m)))
ARCH := $(HOST_ARCH)
TRIPLET := $(subst arm64,aarch64,$(subst amd64,x86_64,$(ARCH)))-linux-gnu
PKG_CONFIG := pkg-config
NM ?= nm
STRIP ?= strip

ifneq ($(ARCH),$(HOST_ARCH))
ifeq ($(filter amd64 arm64,$(ARCH)),)
$(error ARCH is $(ARCH); expected amd64 or arm64)
endif

BUILD := build/$(ARCH)
SYSROOT := $(abspath build/$(ARCH)/debian)
SYSROOT_LISTS := $(addprefix scripts/packages/,cli.txt build.txt standalone.txt)
CROSS_PACKAGES := cross-$(ARCH)

override CC := $(filter ccache,$(CC)) $(TRIPLET)-gcc
AR := $(TRIPLET)-ar
NM := $(TRIPLET)-nm
STRIP := $(TRIPLET)-strip
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(TRIPLET)/pkgconfig:$(SYSROOT)/usr/share/pkgconfig pkg-config
override CPPFLAGS += --sysroot=$(SYSROOT)
override LDFLAGS += --sysroot=$(SYSROOT) $(foreach folder,lib usr/lib,\
	-L$(SYSROOT)/$(folder)/$(TRIPLET) -Wl,-rpath-link=$(SYSROOT)/$(folder)/$(TRIPLET))
export GOARCH := $(ARCH)

# Included, though empty, so that make has the libraries before it asks pkg-config about them.
include build/$(ARCH)/debian/.unpacked

build/$(ARCH)/debian/.unpacked: scripts/unpack-debian.sh $(SYSROOT_LISTS)
	$< $(ARCH) $(@D) $$(grep -h -- '-dev$$' $(SYSROOT_LISTS)) libcmocka-dev python3.11-minimal
	@touch $@
endif
