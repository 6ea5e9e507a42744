# What the agent's end-to-end tests run besides the programs.

$(BUILD)/drivers/websocket_client: $(BUILD)/obj/tests/drivers/websocket_client.o $(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) $(LIBS)

test-programs: $(BUILD)/drivers/websocket_client
