// A Go service with /debug/pprof: scraped ADDRESS. GET /keep allocates and keeps exactly 64 MiB,
// /spin burns CPU, /contend waits for a mutex, and /exit ends it. Seven goroutines wait in parked.
// With a second address, it serves TLS there, with a certificate that nobody trusts.
package main

import (
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	_ "net/http/pprof"
	"os"
	"runtime"
	"sync"
	"time"
)

var kept [][]byte

// Blocks this large are always sampled, and are not scaled up.
//
//go:noinline
func keepMemory(http.ResponseWriter, *http.Request) {
	for i := 0; i < 2; i++ {
		kept = append(kept, make([]byte, 32<<20))
	}
	runtime.GC() // a heap profile is as of the last collection
}

func spin(http.ResponseWriter, *http.Request) {
	for end := time.Now().Add(200 * time.Millisecond); time.Now().Before(end); {
	}
}

func contend(http.ResponseWriter, *http.Request) {
	var lock sync.Mutex
	lock.Lock()
	time.AfterFunc(200*time.Millisecond, lock.Unlock)
	lock.Lock()
}

//go:noinline
func parked() { select {} }

func serveTLS(address string) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.Server{Listener: listener, Config: &http.Server{}}
	server.StartTLS()
}

func main() {
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	for i := 0; i < 7; i++ {
		go parked()
	}
	http.HandleFunc("/keep", keepMemory)
	http.HandleFunc("/spin", spin)
	http.HandleFunc("/contend", contend)
	http.HandleFunc("/exit", func(http.ResponseWriter, *http.Request) { os.Exit(0) })
	if len(os.Args) > 2 {
		serveTLS(os.Args[2])
	}
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}
