# The builds of Node.js that the tests of JavaScript stacks run, and their benchmark.

# conda-forge's and Debian's keep V8 in libnode. Debian 12 has 18, which is unsupported.
NODEJS := $(patsubst %,build/node/%/.installed,24 26)
OTHER_NODEJS := $(patsubst %,build/node/%/.installed,20 22 22.8 25)
DEBIAN_NODEJS := $(patsubst %,build/node/%/.installed,bookworm trixie sid)
ARM64_NODEJS := $(patsubst %,build/node/arm64/%/.installed,trixie sid)

$(NODEJS) $(OTHER_NODEJS): build/node/%/.installed:
	rm -rf $(@D)
	micromamba create -qy -p $(abspath $(@D)) --override-channels -c conda-forge nodejs=$*
	@touch $@

$(DEBIAN_NODEJS): build/node/%/.installed:
	tests/runtimes/unpack-node.sh $* amd64 $(@D)
	@touch $@

$(ARM64_NODEJS): build/node/arm64/%/.installed:
	tests/runtimes/unpack-node.sh $* arm64 $(@D)
	@touch $@

build/node/addon.node: tests/workloads/node/addon.c
	@mkdir -p $(@D)
	$(CC) -O2 -fomit-frame-pointer -shared -fPIC $< -o $@

build/node/express/.installed:
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix $(@D) express@5.1.0 ejs@3.1.10
	@touch $@

# The tests skip where these cannot be had.
test-programs: build/node/addon.node build/node/express/.installed \
	$(if $(shell command -v micromamba),$(NODEJS) build/node/bookworm/.installed)

.PHONY: nodejs test-node bench bench-node test-runtimes replay-fixtures

nodejs: $(NODEJS) $(OTHER_NODEJS) $(DEBIAN_NODEJS) build/node/addon.node build/node/express/.installed

test-node: test-tools nodejs ## Test JavaScript stacks on every version of Node.js (as root)
	KILN_TEST_NODE=all $(PYTEST) tests/e2e/test_nodejs.py

test-runtimes: nodejs

replay-fixtures: $(if $(filter node,$(or $(SCENES),node)),nodejs $(ARM64_NODEJS))

bench: bench-node

bench-node: test-tools nodejs ## Measure JavaScript stacks of Express beside --cpu-prof (as root)
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_node.py $(BENCH_ARGS)
