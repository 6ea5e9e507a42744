// A service that has Pyroscope's SDK, with its defaults: sdk URL TOKEN [stay]. It works, keeps
// 64 MiB, and then pushes once and ends, or stays and works a little.
package main

import (
	"log"
	"os"
	"runtime"
	"time"

	"github.com/grafana/pyroscope-go"
)

var kept [][]byte

//go:noinline
func keepMemory() {
	for range 4 {
		kept = append(kept, make([]byte, 16<<20))
	}
}

//go:noinline
func spin(rounds int) (sum int) {
	for i := range rounds {
		sum += i
	}
	return sum
}

func main() {
	profiler, err := pyroscope.Start(pyroscope.Config{
		ApplicationName:   "go.shop",
		ServerAddress:     os.Args[1],
		BasicAuthUser:     "sdk",
		BasicAuthPassword: os.Args[2],
	})
	if err != nil {
		log.Fatal(err)
	}
	time.Sleep(200 * time.Millisecond) // the SDK starts its CPU profile in the background
	keepMemory()
	runtime.GC() // a heap profile is as of the last collection
	for len(os.Args) > 3 {
		spin(20_000_000)
		time.Sleep(100 * time.Millisecond)
	}
	spin(1_000_000_000)
	runtime.GC()
	profiler.Flush(true)
}
