// SPDX-License-Identifier: BSD-2-Clause
package main

import (
	"os"
	"syscall"
	"time"
)

//go:noinline
func fill(file int) bool {
	_, err := syscall.Read(file, make([]byte, 1))
	return err == nil
}

//go:noinline
func visit(file int) {
	for fill(file) {
	}
}

func main() {
	file, _ := syscall.Open(os.Args[0], syscall.O_RDONLY, 0)
	go visit(file)
	go visit(file)
	time.Sleep(2 * time.Second)
}
