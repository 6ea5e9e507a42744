# The real clients and the Go service that the tests of docs/integrations.md run.

PYROSCOPE_JAVA_VERSION := 2.9.2
GO_STATIC = CGO_ENABLED=0 go build -buildvcs=false

build/clients/pyroscope.jar:
	mvn --quiet --batch-mode dependency:copy -DoutputDirectory=$(@D) \
		-Dartifact=io.pyroscope:agent:$(PYROSCOPE_JAVA_VERSION)
	@mv $(@D)/agent-$(PYROSCOPE_JAVA_VERSION).jar $@

build/workloads/scraped: $(wildcard tests/workloads/scraped/*) | $(GO_NEEDED)
	@echo "  GO  $@"
	@cd tests/workloads/scraped && $(GO_STATIC) -o $(abspath $@) .

# Other people's packages take far less time to compile without optimisation.
GO_QUICKLY := -gcflags='all=-N -l -dwarf=false' -gcflags=std= -gcflags=./...= -ldflags=-w

# After the service, so that Go's own packages are compiled once.
build/clients/sdk build/clients/querier &: $(wildcard tests/clients/go/go.* tests/clients/go/*/*.go) \
		| build/workloads/scraped
	@echo "  GO  build/clients"
	@cd tests/clients/go && $(GO_STATIC) $(GO_QUICKLY) -o $(abspath build/clients)/ ./...

# For the cluster's image.
build/workloads/sdk: build/clients/sdk
	@cp $< $@

test-programs: build/workloads/scraped build/workloads/sdk
test-programs: $(addprefix build/clients/,pyroscope.jar sdk querier)
