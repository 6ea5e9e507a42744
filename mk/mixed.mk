# What the tests of a process with two runtimes need.

build/runtimes/bridge.so: tests/runtimes/python_bridge.c build/jdk/17/.installed
	@mkdir -p $(@D)
	@$(CC) -O2 -g -shared -fPIC $(addprefix -isystem build/jdk/17/lib/jvm/include,/ /linux) $< -o $@

test-programs: $(if $(shell command -v micromamba),build/runtimes/bridge.so)
