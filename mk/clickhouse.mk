# The ClickHouse engines that the store is tested on, and its benchmark.

# Unpacked, not installed: the package would start a server for the whole machine.
build/clickhouse/debian/.unpacked:
	@rm -rf $(@D) && mkdir -p $(@D)
	cd $(@D) && apt-get -qq -o APT::Sandbox::User=$$(id -un) download clickhouse-server
	dpkg-deb --extract $(@D)/*.deb $(@D)
	@touch $@

# What the package depends on serves only its data frames.
build/clickhouse/chdb/.installed: tests/clickhouse/requirements.txt | $(VENV)/.installed
	@rm -rf $(@D)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --no-deps --target $(@D) -r $<
	@touch $@

test-programs: build/clickhouse/debian/.unpacked build/clickhouse/chdb/.installed

$(BUILD)/tests/clickhouse/test_engine: $(BUILD)/obj/tests/clickhouse/test_engine.o \
		$(BUILD)/libtestsupport.a $(BUILD)/libcollector.a $(BUILD)/libkiln.a
	@mkdir -p $(@D)
	@$(LINK) $(COLLECTOR_LIBS) -lcmocka

test-programs: $(BUILD)/tests/clickhouse/test_engine

.PHONY: bench-clickhouse

bench: bench-clickhouse

bench-clickhouse: test-tools $(BUILD)/drivers/load ## Measure ClickHouse beside the embedded store
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_clickhouse.py $(BENCH_ARGS)
