// Writes cpu.pb.gz and heap.pb.gz into the current folder, with Go's own profiler.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
)

var kept [][]byte
var result uint64

func mix(x, i uint64) uint64 { return x*31 + x>>7 + i }

//go:noinline
func compute(context.Context) {
	x := uint64(1)
	for i := uint64(0); i < 400_000_000; i++ {
		x = mix(x, i)
	}
	result = x
}

// Allocates 10 MiB and keeps 4.
//
//go:noinline
func allocate() {
	for i := 0; i < 10; i++ {
		kept[i%4] = make([]byte, 1<<20)
	}
}

func create(name string) *os.File {
	file, err := os.Create(name)
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.MemProfileRate = 1
	kept = make([][]byte, 4)
	pprof.StartCPUProfile(create("cpu.pb.gz"))
	pprof.Do(context.Background(), pprof.Labels("route", "/cart"), compute)
	pprof.StopCPUProfile()
	allocate()
	runtime.GC()
	runtime.GC()
	pprof.WriteHeapProfile(create("heap.pb.gz"))
}
