// Burns CPU in a goroutine until it is killed: in Go, or with cgo in C that Go calls.
package main

//go:noinline
func work() {
	for {
		spin(1000000)
	}
}

func main() {
	go work()
	select {}
}
