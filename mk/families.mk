# IPv6 and dual-stack. `make test` has the part that needs no cluster.

.PHONY: test-ipv6

$(BUILD)/drivers/without_ipv6: $(BUILD)/obj/tests/drivers/without_ipv6.o
	@mkdir -p $(@D)
	@$(LINK)

test-programs: $(BUILD)/drivers/without_ipv6

FAMILY_TESTS := $(addprefix tests/cluster/test_,profiling.py scraping.py pushing.py replicas.py)

test-ipv6: test-tools ## Run the chart on an IPv6-only cluster, and on a dual-stack one
	IP_FAMILIES=6 $(PYTEST) $(FAMILY_TESTS)
	IP_FAMILIES='6 4' $(PYTEST) $(FAMILY_TESTS)
