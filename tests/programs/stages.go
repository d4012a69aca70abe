// SPDX-License-Identifier: BSD-2-Clause

// Stages the scenes on each line of its input, and prints "done" after each line. A comment at a
// line names the scene that waits or holds there.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

type Cart struct {
	items int
	mu    sync.Mutex
	logMu sync.Mutex
}

var (
	ledger struct {
		balance int
		mu      sync.Mutex
	}
	catalog, index    sync.RWMutex
	outer, inner, hot sync.Mutex
	spare             sync.Mutex
	carts             = []*Cart{}
	setup             sync.Once
	forever           = make(chan int)
	held              = make(chan int)
	sink              atomic.Int64
	kept              []any
	parked            int
)

//go:noinline
func post() {
	ledger.mu.Lock() // ledger
	ledger.balance++
	ledger.mu.Unlock()
}

//go:noinline
func audit(work func()) {
	ledger.mu.Lock() // o:ledger
	defer ledger.mu.Unlock()
	work()
}

// The compiler inlines this one into its caller.
func (cart *Cart) lock() {
	cart.mu.Lock() // cart
}

//go:noinline
func (cart *Cart) Add() {
	cart.lock()
	cart.items++
	cart.mu.Unlock()
}

//go:noinline
func (cart *Cart) Ship(work func()) {
	cart.mu.Lock() // o:cart
	if cart.items < 0 {
		cart.mu.Unlock()
		return
	}
	work()
	cart.mu.Unlock()
}

// It has had the lock, and is past its section.
//
//go:noinline
func (cart *Cart) Review(work func()) {
	cart.mu.Lock()
	cart.items++
	cart.mu.Unlock()
	work()
	cart.items++
}

// It releases the lock early, for its slow part.
//
//go:noinline
func (cart *Cart) Refresh(work func()) {
	cart.mu.Lock()
	if cart.items >= 0 {
		cart.mu.Unlock()
		work()
		return
	}
	cart.items++
	cart.mu.Unlock()
}

// It has had one lock, and now holds another.
//
//go:noinline
func archive(work func()) {
	ledger.mu.Lock()
	ledger.balance++
	ledger.mu.Unlock()
	spare.Lock()
	work()
	spare.Unlock()
}

// It holds another lock of the same object.
//
//go:noinline
func (cart *Cart) Log(work func()) {
	cart.logMu.Lock()
	defer cart.logMu.Unlock()
	work()
	cart.items++
}

//go:noinline
func lookUp(lock *sync.RWMutex, work func()) {
	lock.RLock() // read o:write
	work()
	lock.RUnlock()
}

//go:noinline
func update(lock *sync.RWMutex, work func()) {
	lock.Lock() // write o:read
	work()
	lock.Unlock()
}

// It refers to the next lock, but holds only the first.
//
//go:noinline
func browse(first, next *sync.RWMutex, work func()) {
	first.RLock()
	work()
	first.RUnlock()
	lookUp(next, nothing)
}

//go:noinline
func nest() {
	outer.Lock() // outer o:outer
	inner.Lock() // inner
	inner.Unlock()
	outer.Unlock()
}

//go:noinline
func block(lock *sync.Mutex, work func()) {
	lock.Lock() // o:inner hot o:hot
	work()
	lock.Unlock()
}

func nothing() {}

func onChannel() {
	held <- 0
	<-forever
}

func onNetwork() {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	held <- 0
	listener.Accept()
}

//go:noinline
func compute(length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); {
		for i := 0; i < 1000; i++ {
			sink.Load()
		}
	}
}

func stacks() string {
	buffer := make([]byte, 64<<20)
	return string(buffer[:runtime.Stack(buffer, true)])
}

// The runtime's own goroutines, and those that start a collection, sleep on semaphores too.
func countParked() (number int) {
	for _, stack := range strings.Split(stacks(), "\n\n") {
		if strings.Contains(stack, "created by main.park") && strings.Contains(stack, "runtime_Semacquire") ||
			strings.Contains(stack, "runtime_notifyListWait") {
			number++
		}
	}
	return number
}

// Returns once so many more goroutines sleep on a semaphore or a condition.
func park(number int, work func()) {
	parked += number
	for i := 0; i < number; i++ {
		go work()
	}
	for countParked() < parked {
		time.Sleep(time.Millisecond)
	}
}

// A new goroutine may get the stack of another, and with it a pointer to the lock of that one.
//
//go:noinline
func clearStack() {
	var words [64]uintptr
	runtime.KeepAlive(&words)
}

func hold(work func()) {
	go func() { clearStack(); work() }()
	<-held
}

func stageKinds() {
	carts = append(carts, &Cart{}, &Cart{})
	// The newest goroutines are looked at first, so those that only seem to hold a lock start last.
	start := make(chan int)
	later := func(work func()) { <-start; work() }
	go later(func() { carts[0].Ship(onNetwork) })
	go later(func() { audit(onChannel) })
	hold(func() { carts[0].Review(onChannel) })
	hold(func() { carts[0].Refresh(onChannel) })
	hold(func() { archive(onChannel) })
	close(start)
	<-held
	<-held
	hold(func() { carts[1].Ship(onChannel) })
	hold(func() { update(&catalog, onChannel) })
	hold(func() { lookUp(&index, onChannel) })
	hold(func() { browse(new(sync.RWMutex), &catalog, onChannel) })
	hold(func() { block(&inner, onChannel) })
	park(3, post)
	park(2, carts[0].Add)
	park(1, carts[1].Add)
	park(2, func() { lookUp(&catalog, nothing) })
	park(1, func() { update(&index, nothing) })
	park(2, nest)
}

// Readers wait behind a writer, which waits for a reader.
func stageConvoy() {
	hold(func() { lookUp(&index, onChannel) })
	park(1, func() { update(&index, nothing) })
	park(2, func() { lookUp(&index, nothing) })
}

func stageLibraries() {
	reader, writer, _ := os.Pipe()
	logger := log.New(writer, "", 0)
	kept = append(kept, reader)
	go logger.Print(strings.Repeat("x", 1<<20))
	reader.Read(make([]byte, 1))
	park(1, func() { logger.Print("next") })
	park(1, func() { writer.WriteString("next") })
	hold(func() { setup.Do(onChannel) })
	park(1, func() { setup.Do(nothing) })
}

func stageIdlers(number int) {
	var group sync.WaitGroup
	condition := sync.NewCond(&sync.Mutex{})
	ticks := time.Tick(20 * time.Millisecond)
	group.Add(1)
	hold(onNetwork)
	for i := 0; i < number/5; i++ {
		go func() { <-forever }()
		go time.Sleep(time.Hour)
		go func() {
			select {
			case <-context.Background().Done():
			case <-forever:
			}
		}()
	}
	go func() {
		for range ticks {
		}
	}()
	park(number/10, group.Wait)
	park(number/10, func() {
		var own sync.WaitGroup
		own.Add(1)
		own.Wait()
	})
	park(number/5, func() {
		condition.L.Lock()
		condition.Wait()
	})
}

// For two seconds, one goroutine holds a lock for 10 ms at a time. Prints how long the others have waited.
func runRound(kind string, number int) {
	var waited atomic.Int64
	var group sync.WaitGroup
	cart, end := &Cart{}, time.Now().Add(2*time.Second)
	sleep := func() { time.Sleep(10 * time.Millisecond) }
	sides := map[string][2]func(){
		"ledger": {func() { audit(sleep) }, post},
		"cart":   {func() { cart.Ship(func() { compute(10 * time.Millisecond) }) }, cart.Add},
		"read":   {func() { update(&catalog, sleep) }, func() { lookUp(&catalog, nothing) }},
		"write":  {func() { lookUp(&index, sleep) }, func() { update(&index, nothing) }},
	}[kind]
	repeat := func(step func()) {
		defer group.Done()
		for time.Now().Before(end) {
			step()
			time.Sleep(5 * time.Millisecond)
		}
	}
	hold(func() { cart.Log(onChannel) })
	group.Add(1 + number)
	go repeat(sides[0])
	for i := 0; i < number; i++ {
		go repeat(func() {
			since := time.Now()
			sides[1]()
			waited.Add(int64(time.Since(since)))
		})
	}
	group.Wait()
	fmt.Println(waited.Load())
}

// Prints its address. /order takes a lock for all its work, and /prices takes none.
func serve() {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	http.HandleFunc("/order", func(http.ResponseWriter, *http.Request) {
		block(&hot, func() { compute(200 * time.Microsecond) })
	})
	http.HandleFunc("/prices", func(http.ResponseWriter, *http.Request) {
		for i := 0; i < 100000; i++ {
			sink.Load()
		}
	})
	go http.Serve(listener, nil)
	fmt.Println("http://" + listener.Addr().String())
}

func main() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("done") {
		for _, scene := range strings.Fields(lines.Text()) {
			name, count, _ := strings.Cut(scene, "=")
			number, _ := strconv.Atoi(count)
			switch name {
			case "kinds":
				stageKinds()
			case "convoy":
				stageConvoy()
			case "libraries":
				stageLibraries()
			case "idlers":
				stageIdlers(number)
			case "crowd":
				hold(func() { audit(onChannel) })
				park(number, post)
			case "computing":
				hold(func() { block(&hot, func() { held <- 0; compute(time.Hour) }) })
				park(2, func() { block(&hot, nothing) })
			case "stacks":
				fmt.Println(stacks())
			case "serve":
				serve()
			case "profile":
				runtime.SetBlockProfileRate(1)
			default:
				runRound(name, number)
			}
		}
	}
}
