# Debian's kernels, for guests under qemu: build/kernels/SUITE, and build/arm64/kernels/SUITE.

build/kernels/%/vmlinuz: tests/nodes/unpack-kernel.sh
	$< $* amd64 $(@D)

build/arm64/kernels/%/vmlinuz: tests/nodes/unpack-kernel.sh
	$< $* arm64 $(@D)
