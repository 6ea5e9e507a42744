# The OpenID provider that the tests of sign-in run.

build/clients/provider/.installed: tests/clients/provider/package-lock.json
	mkdir -p $(@D) && cp $(<D)/package*.json $(@D) && cd $(@D) && \
		npm ci --ignore-scripts --no-audit --no-fund --loglevel error
	@touch $@

test-programs: build/clients/provider/.installed
