# What the tests and benchmark of Ruby need.

build/ruby/.installed: tests/runtimes/rubies.sh
	@mkdir -p $(@D)
	$< build/rubies
	@touch $@

build/ruby/native.so: tests/runtimes/ruby_extension.c
	@mkdir -p $(@D)
	@$(CC) -O2 -g -shared -fPIC $< -o $@

build/ruby/arm64/native.so: tests/runtimes/ruby_extension.c
	@scripts/install-packages.sh replay
	@mkdir -p $(@D)
	@aarch64-linux-gnu-gcc -O2 -g -shared -fPIC $< -o $@

build/rubies-arm64/.unpacked: tests/runtimes/unpack-ruby.sh
	$< bookworm arm64 $(@D)/3.1 ruby3.1
	$< trixie arm64 $(@D)/3.3 ruby3.3
	$< experimental arm64 $(@D)/3.4 ruby3.4
	@touch $@

build/ruby-rails/.unpacked: tests/runtimes/unpack-ruby.sh
	$< trixie amd64 $(@D) ruby puma ruby-railties ruby-activerecord ruby-sqlite3 ruby-stackprof

# The tests skip where the interpreters cannot be had.
test-programs: build/ruby/native.so $(if $(shell command -v micromamba),build/ruby/.installed)

replay-fixtures: build/ruby/.installed build/ruby/native.so build/ruby/arm64/native.so build/rubies-arm64/.unpacked

.PHONY: test-ruby bench bench-ruby

test-ruby: test-tools ## Run each test of Ruby's stacks on each interpreter and JIT (as root)
	KILN_TEST_RUBIES=all $(PYTEST) tests/e2e/test_ruby.py tests/kernels/test_ruby_in_guests.py

bench: bench-ruby

bench-ruby: test-tools build/ruby-rails/.unpacked ## Measure profiles of Rails beside stackprof (as root)
	@scripts/install-packages.sh ruby
	PYTHONPATH=tests $(VENV)/bin/python tests/bench/bench_ruby.py $(BENCH_ARGS)
