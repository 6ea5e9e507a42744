//go:build cgo

package main

/*
#cgo CFLAGS: -O2 -fomit-frame-pointer

__attribute__((noinline)) void c_inner(int rounds)
{
    for (volatile int left = rounds; left > 0;)
        left--;
}

__attribute__((noinline)) void c_outer(int rounds)
{
    c_inner(rounds);
    __asm__ volatile("");
}
*/
import "C"

//go:noinline
func spin(rounds int) {
	C.c_outer(C.int(rounds))
}
