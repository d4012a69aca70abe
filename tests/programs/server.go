// SPDX-License-Identifier: BSD-2-Clause

// A server that nobody calls, with workers that wake up now and then.
package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"
)

func main() {
	ticks := time.Tick(10 * time.Millisecond)
	for i := 0; i < 50; i++ {
		go func() {
			for range ticks {
			}
		}()
	}
	fmt.Println(httptest.NewServer(http.NotFoundHandler()).URL)
	select {}
}
