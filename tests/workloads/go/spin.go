//go:build !cgo

package main

var kept uint64

//go:noinline
func spin(rounds int) {
	for ; rounds > 0; rounds-- {
		kept = kept*kept + 1
	}
}
