# The tests need a later Go than Debian's. If the one on PATH is older, conda-forge's goes before it.

GO_MINOR := 26
GO_IS_RECENT := $(shell go version 2>/dev/null | awk -F'[ .]' '$$4 >= $(GO_MINOR) { print "yes" }')
GO_NEEDED := $(if $(GO_IS_RECENT),,build/go/.installed)

ifneq ($(GO_NEEDED),)
export PATH := $(abspath build/go/bin):$(PATH)
endif

# Its default compilers are conda's, which are not installed.
build/go/.installed:
	@scripts/explain-skips.sh --needs-go >/dev/null
	rm -rf $(@D)
	micromamba create -qy -p $(abspath $(@D)) --override-channels -c conda-forge --no-deps go=1.$(GO_MINOR)
	printf 'CC=gcc\nCXX=g++\n' >>$(@D)/go/go.env
	@touch $@

test-programs: $(GO_NEEDED)
