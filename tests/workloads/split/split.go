// As split.c. It sleeps in the kernel, as a goroutine that is parked is on no thread's stack.
package main

import (
	"fmt"
	"os"
	"syscall"
)

var kept uint64

func compute(rounds uint32) {
	value := kept
	for ; rounds > 0; rounds-- {
		value = value*value + 1
	}
	kept = value
}

func rest(rounds uint32) {
	left := syscall.NsecToTimespec(int64(rounds))
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
}

func heavy(spend func(uint32), unit uint32) {
	spend(7 * unit)
}

func light(spend func(uint32), unit uint32) {
	spend(3 * unit)
}

func main() {
	spend := map[string]func(uint32){"cpu": compute, "wall": rest}[os.Args[1]]
	fmt.Println("started")
	for serial := uint32(0); ; serial++ {
		unit := 3000000 + serial*2654435761%6000000
		heavy(spend, unit)
		light(spend, unit)
	}
}
