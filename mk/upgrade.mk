# The last release, built from this repository's history, for the tests of a rolling upgrade.

LAST_RELEASE := 8479666

build/last-release/.built:
	rm -rf $(@D) && mkdir -p $(@D)
	git archive $(LAST_RELEASE) | tar -x -C $(@D)
	MAKEFLAGS= $(MAKE) -C $(@D) WERROR=
	@touch $@

.PHONY: test-upgrade

test-upgrade: test-tools build/last-release/.built ## Run the last release's agent and collector with these (as root)
	$(PYTEST) tests/upgrade
