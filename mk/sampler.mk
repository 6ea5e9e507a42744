# What the sampler's tests and benchmark need.

SAMPLER_DRIVER := $(BUILD)/tests/sampler/driver

$(SAMPLER_DRIVER): $(BUILD)/obj/tests/sampler/driver.o $(BUILD)/libagent.a $(DAEMON_ARCHIVES)
	@mkdir -p $(@D)
	@$(LINK) $(AGENT_LIBS)

test-programs: $(SAMPLER_DRIVER)
