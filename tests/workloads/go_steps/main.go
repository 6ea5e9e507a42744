// Short paths through each kind of Go frame, for a debugger to step through.
package main

import (
	"runtime"
	"syscall"
	"time"
)

var sink int

type shape interface{ area() int }
type square struct{ side int }

//go:noinline
func (s square) area() int { return leaf(s.side) * s.side }

//go:noinline
func leaf(value int) int { return value + sink }

//go:noinline
func largeFrame(index int) int {
	var room [600]int
	room[index] = 1
	return leaf(room[index+sink&1])
}

//go:noinline
func deferring(value int) (result int) {
	defer func() { result += leaf(value) }()
	return leaf(value)
}

//go:noinline
func frames(s shape) { sink = s.area() + deferring(1) + largeFrame(1) }

var start = time.Now()

// It reads the vDSO's clock on the thread's own stack.
//
//go:noinline
func clock() { sink = int(time.Since(start)) }

//go:noinline
func system() { sink = syscall.Getppid() }

// The runtime's own word on the callers, after which it needs no more stack.
//
//go:noinline
func run() {
	largeFrame(0)
	var callers [8]uintptr
	for _, address := range callers[:runtime.Callers(2, callers[:])] {
		println(address)
	}
	frames(square{2})
	clock()
	system()
}

func main() { run() }
