# The .NET runtimes and programs that the tests of .NET stacks run, and their benchmark.

DOTNET_VERSIONS := 8 9 10
DOTNET_RUNTIMES := $(DOTNET_VERSIONS:%=build/dotnet/%/.installed)
DOTNET_OTHERS := $(patsubst %,build/dotnet/%/.installed,8.0.0 10.0.0)
DOTNET_UNSUPPORTED := build/dotnet/6/.installed
DOTNET_WEB := $(DOTNET_VERSIONS:%=build/dotnet/web-%/.installed)
DOTNET_SDK := build/dotnet/sdk/lib/dotnet
DOTNET_OUT := build/dotnet/programs
DOTNET_SOURCES := tests/workloads/dotnet
DOTNET_PROGRAMS := $(patsubst %,$(DOTNET_OUT)/%.dll,Shapes Split OldSplit Apple Lemon) $(DOTNET_OUT)/single/Shapes
RUN_DOTNET := DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 $(DOTNET_SDK)/dotnet
CSC_REFERENCES = $(DOTNET_SDK)/packs/*.App.Ref/*/ref/*/*.dll

# $(call install_dotnet,PACKAGES)
define install_dotnet
rm -rf $(@D)
micromamba create -qy -p $(abspath $(@D)) --override-channels -c conda-forge --no-deps $(1)
@touch $@
endef

$(DOTNET_RUNTIMES) $(DOTNET_OTHERS) $(DOTNET_UNSUPPORTED): build/dotnet/%/.installed:
	$(call install_dotnet,dotnet-runtime=$*)

$(DOTNET_WEB): build/dotnet/web-%/.installed:
	$(call install_dotnet,dotnet-runtime=$* dotnet-aspnetcore=$*)

build/dotnet/diagnostics/.installed:
	$(call install_dotnet,dotnet-diagnostics=9.0.661903)

build/dotnet/sdk/.installed:
	$(call install_dotnet,dotnet-sdk=8 dotnet-runtime=8 dotnet-aspnetcore=8)

# The compiler alone needs no package feed. What it builds for .NET 8 runs on every later version.
$(DOTNET_OUT)/%.dll: build/dotnet/sdk/.installed $(DOTNET_SOURCES)/runtimeconfig.json
	@mkdir -p $(@D)
	@echo "  CSC $@"
	@$(RUN_DOTNET) $(DOTNET_SDK)/sdk/*/Roslyn/bincore/csc.dll \
		-nologo -optimize -unsafe -warnaserror -deterministic -debug:portable -pathmap:$(CURDIR)=/src \
		$$(printf -- '-r:%s ' $(CSC_REFERENCES)) $(CSC_FLAGS) -out:$@ $(filter %.cs,$^)
	@sed '$(FRAMEWORK_EDIT)' $(DOTNET_SOURCES)/runtimeconfig.json >$(@:.dll=.runtimeconfig.json)

$(DOTNET_OUT)/Shapes.dll: $(DOTNET_SOURCES)/Shapes.cs $(DOTNET_SOURCES)/Trace.cs
$(DOTNET_OUT)/Split.dll $(DOTNET_OUT)/OldSplit.dll: $(DOTNET_SOURCES)/Split.cs
$(DOTNET_OUT)/OldSplit.dll: $(DOTNET_UNSUPPORTED)
$(DOTNET_OUT)/OldSplit.dll: CSC_REFERENCES := build/dotnet/6/lib/dotnet/shared/*/*/System.*.dll
$(DOTNET_OUT)/OldSplit.dll: FRAMEWORK_EDIT := s/8.0.0/6.0.0/
$(DOTNET_OUT)/Apple.dll $(DOTNET_OUT)/Lemon.dll: $(DOTNET_SOURCES)/Plugin.cs
$(DOTNET_OUT)/Apple.dll: CSC_FLAGS := -target:library -debug:embedded -define:APPLE
$(DOTNET_OUT)/Lemon.dll: CSC_FLAGS := -target:library -debug:embedded
$(DOTNET_OUT)/Tour.dll $(DOTNET_OUT)/azmcp.dll: $(DOTNET_SOURCES)/Tour.cs $(DOTNET_SOURCES)/Trace.cs
$(DOTNET_OUT)/Tour.dll $(DOTNET_OUT)/azmcp.dll: CSC_FLAGS := -debug:embedded
$(DOTNET_OUT)/azmcp.dll: build/dotnet/arm64/bundle
$(DOTNET_OUT)/azmcp.dll: CSC_REFERENCES := build/dotnet/arm64/System.*.dll
$(DOTNET_OUT)/Shop.dll: $(DOTNET_SOURCES)/Shop.cs
$(DOTNET_OUT)/Shop.dll: FRAMEWORK_EDIT := s/NETCore/AspNetCore/
$(DOTNET_OUT)/Bundle.dll: $(DOTNET_SOURCES)/Bundle.cs
$(DOTNET_OUT)/Bundle.dll: CSC_REFERENCES += $(DOTNET_SDK)/sdk/*/Microsoft.NET.HostModel.dll

$(DOTNET_OUT)/single/Shapes: $(DOTNET_OUT)/Bundle.dll $(DOTNET_OUT)/Shapes.dll
	cp $(DOTNET_SDK)/sdk/*/Microsoft.NET.HostModel.dll $(DOTNET_OUT)
	$(RUN_DOTNET) $^ $(DOTNET_SDK)/packs/*/*/runtimes/*/native/singlefilehost $(@D)

build/dotnet/arm64/bundle:
	python3 tests/runtimes/dotnet_arm64.py unpack $(@D)

build/dotnet/arm64/program: $(DOTNET_OUT)/azmcp.dll
	python3 tests/runtimes/dotnet_arm64.py pack $(@D) $<

replay-fixtures: $(if $(filter dotnet,$(or $(SCENES),dotnet)),dotnets $(DOTNET_OUT)/Tour.dll build/dotnet/arm64/program)

# The tests skip where .NET cannot be had.
test-programs: $(if $(shell command -v micromamba),$(DOTNET_RUNTIMES) $(DOTNET_PROGRAMS))

.PHONY: dotnets test-dotnet bench bench-dotnet

dotnets: $(DOTNET_RUNTIMES) $(DOTNET_PROGRAMS)

test-runtimes fuzz-assembly: dotnets

test-dotnet: test-tools dotnets $(DOTNET_OTHERS) ## Test .NET stacks on every version (as root)
	KILN_TEST_DOTNET=all $(PYTEST) tests/e2e/test_dotnet*.py

bench: bench-dotnet

bench-dotnet: test-tools $(DOTNET_WEB) build/dotnet/diagnostics/.installed $(DOTNET_OUT)/Shop.dll ## Measure .NET stacks beside perf and EventPipe (as root)
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_dotnet.py $(BENCH_ARGS)
