package main

// Other shapes of the channel, select, spawn, context and timer workloads.

import (
	"context"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

func init() {
	workloads["chan_struct_256"] = largeValues
	workloads["chan_string"] = stringValues
	workloads["chan_pointer"] = pointerValues
	workloads["chan_broadcast"] = broadcast
	workloads["chan_fanout"] = fanOut
	workloads["chan_pairs"] = pairs
	workloads["chan_thread_pingpong"] = threadPingpong
	workloads["chan_thread_feed"] = threadFeed
	workloads["chan_ring_10k"] = func() result { return ringOf(10_000, 300) }
	workloads["chan_mpmc_640"] = func() result { return flow(640, 640, 1024) }
	workloads["select_16"] = wideSelect
	workloads["select_dynamic_64"] = func() result { return dynamicSelect(64, 2000) }
	workloads["select_dynamic_640"] = func() result { return dynamicSelect(640, 20) }
	workloads["select_cancel"] = cancellablePipeline
	workloads["go_spawn_10k"] = func() result { return spawnBatches(200, 10_000) }
	workloads["go_limited"] = limitedSpawn
	workloads["parallel_tasks"] = smallTasks
	workloads["context_tree"] = contextTree
	workloads["context_poll"] = contextPoll
	workloads["timer_fire"] = timerFire
	workloads["timer_stop_1m"] = timerStop
	for _, name := range []string{"chan_mpmc_0", "chan_pairs", "go_spawn", "sync_mutex"} {
		workloads[name+"_8p"] = func() result {
			runtime.GOMAXPROCS(8)
			return workloads[name]()
		}
	}
}

// stream passes n values through a buffered channel, from one goroutine to another.
func stream[T any](n int64, produce func(int64) T, weigh func(*T) int64) result {
	return perOp(int(n), func() (sum int64) {
		c := make(chan T, 128)
		go func() {
			for i := range n {
				c <- produce(i)
			}
			close(c)
		}()
		var v T // Outside the loop, so that it escapes to the heap only once.
		for v = range c {
			sum += weigh(&v)
		}
		return
	})
}

func largeValues() result {
	type record [32]int64
	return stream(3_000_000,
		func(i int64) record { return record{0: i, 31: 1} },
		func(r *record) int64 { return r[0] + r[31] })
}

// stringValues allocates a string of 32 to 63 bytes for each message.
func stringValues() result {
	text := make([]byte, 64)
	return stream(3_000_000,
		func(i int64) string { return string(text[:32+i%32]) },
		func(s *string) int64 { return int64(len(*s)) })
}

func pointerValues() result {
	type record [8]int64
	return stream(3_000_000,
		func(i int64) *record { return &record{0: i} },
		func(r **record) int64 { return (*r)[0] })
}

// broadcast releases 1000 goroutines at once by closing a channel, again and again.
func broadcast() result {
	const waiters, rounds = 1000, 2000
	return perOp(waiters*rounds, func() int64 {
		gates := make([]chan struct{}, rounds)
		for i := range gates {
			gates[i] = make(chan struct{})
		}
		var passed, all sync.WaitGroup
		var total atomic.Int64
		for range waiters {
			all.Go(func() {
				var count int64
				for _, gate := range gates {
					<-gate
					count++
					passed.Done()
				}
				total.Add(count)
			})
		}
		for _, gate := range gates {
			passed.Add(waiters)
			close(gate)
			passed.Wait()
		}
		all.Wait()
		return total.Load()
	})
}

// fanOut copies each message to 100 subscribers.
func fanOut() result {
	const subscribers, n = 100, 40_000
	return perOp(subscribers*n, func() int64 {
		var wg sync.WaitGroup
		var total atomic.Int64
		inboxes := make([]chan int64, subscribers)
		for k := range inboxes {
			inboxes[k] = make(chan int64, 16)
			wg.Go(func() {
				var sum int64
				for v := range inboxes[k] {
					sum += v
				}
				total.Add(sum)
			})
		}
		for i := range int64(n) {
			for _, inbox := range inboxes {
				inbox <- i
			}
		}
		for _, inbox := range inboxes {
			close(inbox)
		}
		wg.Wait()
		return total.Load()
	})
}

// rally is n round trips with a new goroutine.
func rally(n int) (x int64) {
	ping, pong := make(chan int64), make(chan int64)
	go func() {
		for v := range ping {
			pong <- v + 1
		}
	}()
	for range n {
		ping <- x
		x = <-pong
	}
	close(ping)
	return
}

// pairs share nothing, so a second processor should halve the time.
func pairs() result {
	const count, trips = 64, 40_000
	return perOp(count*trips, func() int64 {
		var total atomic.Int64
		each(count, func(int) { total.Add(rally(trips)) })
		return total.Load()
	})
}

// A goroutine locked to its thread is the nearest that pure Go has to a plain thread.
func threadPingpong() result {
	const n = 30_000
	return perOp(n, func() int64 {
		done := make(chan int64)
		go func() {
			runtime.LockOSThread()
			done <- rally(n)
		}()
		return <-done
	})
}

func threadFeed() result {
	const n = 2_000_000
	return perOp(n, func() (sum int64) {
		c := make(chan int64, 128)
		go func() {
			runtime.LockOSThread()
			for i := range int64(n) {
				c <- i
			}
			close(c)
		}()
		for v := range c {
			sum += v
		}
		return
	})
}

func ringOf(size, laps int) result {
	return perOp(size*laps, func() (x int64) {
		first := make(chan int64)
		last := first
		for range size {
			in, out := last, make(chan int64)
			go func() {
				for v := range in {
					out <- v + 1
				}
				close(out)
			}()
			last = out
		}
		for range laps {
			first <- x
			x = <-last
		}
		close(first)
		return
	})
}

// sources are unbuffered channels, on each of which a goroutine sends 0 to n-1.
func sources(count int, n int64) []chan int64 {
	c := make([]chan int64, count)
	for k := range c {
		c[k] = make(chan int64)
		go func() {
			for i := range n {
				c[k] <- i
			}
		}()
	}
	return c
}

func wideSelect() result {
	const n = 50_000
	return perOp(16*n, func() (sum int64) {
		c := sources(16, n)
		for range 16 * n {
			var v int64
			select {
			case v = <-c[0]:
			case v = <-c[1]:
			case v = <-c[2]:
			case v = <-c[3]:
			case v = <-c[4]:
			case v = <-c[5]:
			case v = <-c[6]:
			case v = <-c[7]:
			case v = <-c[8]:
			case v = <-c[9]:
			case v = <-c[10]:
			case v = <-c[11]:
			case v = <-c[12]:
			case v = <-c[13]:
			case v = <-c[14]:
			case v = <-c[15]:
			}
			sum += v
		}
		return
	})
}

func dynamicSelect(width, n int) result {
	return perOp(width*n, func() (sum int64) {
		var cases []reflect.SelectCase
		for _, c := range sources(width, int64(n)) {
			cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(c)})
		}
		for range width * n {
			_, v, _ := reflect.Select(cases)
			sum += v.Int()
		}
		return
	})
}

// cancellablePipeline guards each send of each stage with one shared context.
func cancellablePipeline() result {
	const n, stages = 400_000, 4
	return perOp(n*stages, func() (sum int64) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		last := sources(1, n)[0]
		for range stages {
			in, out := last, make(chan int64)
			go func() {
				for v := range in {
					select {
					case out <- v + 1:
					case <-ctx.Done():
						return
					}
				}
			}()
			last = out
		}
		for range n {
			sum += <-last
		}
		return
	})
}

func spawnBatches(batches, size int) result {
	return perOp(batches*size, func() (sum int64) {
		slots := make([]int64, size)
		for range batches {
			var wg sync.WaitGroup
			for i := range size {
				wg.Go(func() { slots[i]++ })
			}
			wg.Wait()
		}
		for _, v := range slots {
			sum += v
		}
		return
	})
}

// limitedSpawn starts a goroutine for each job, at most 64 at once, with a channel as semaphore.
func limitedSpawn() result {
	const n = 1_500_000
	return perOp(n, func() int64 {
		slots := make(chan struct{}, 64)
		var wg sync.WaitGroup
		var total atomic.Int64
		for i := range int64(n) {
			slots <- struct{}{}
			wg.Go(func() {
				total.Add(i)
				<-slots
			})
		}
		wg.Wait()
		return total.Load()
	})
}

// smallTasks starts a goroutine for each of a batch of computations of about a microsecond.
func smallTasks() result {
	const batches, size = 300, 1000
	return perOp(batches*size, func() (sum int64) {
		results := make([]uint64, size)
		for batch := range batches {
			each(size, func(i int) { results[i] = burn(uint64(batch+i), 700) })
			for _, r := range results {
				sum += int64(r & 0xffff)
			}
		}
		return sum
	})
}

// contextTree cancels a request whose 100 goroutines each wait on a context of their own.
func contextTree() result {
	const requests, children = 5000, 100
	return perOp(requests*children, func() int64 {
		var cancelled atomic.Int64
		for range requests {
			parent, cancel := context.WithCancel(context.Background())
			var started, ended sync.WaitGroup
			started.Add(children)
			for range children {
				ended.Go(func() {
					ctx, release := context.WithCancel(parent)
					defer release()
					started.Done()
					<-ctx.Done()
					if ctx.Err() != nil {
						cancelled.Add(1)
					}
				})
			}
			started.Wait()
			cancel()
			ended.Wait()
		}
		return cancelled.Load()
	})
}

// contextPoll has workers that look at one context before each step.
func contextPoll() result {
	const workers, most = 8, 5_000_000
	return perOp(workers*most, func() int64 {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		var taken atomic.Int64
		each(workers, func(int) {
			steps := int64(0)
		working:
			for ; steps < most; steps++ {
				select {
				case <-ctx.Done():
					break working
				default:
				}
			}
			taken.Add(steps)
		})
		return taken.Load()
	})
}

// timerFire runs many timers that are due within a millisecond.
func timerFire() result {
	const batches, size = 10, 100_000
	return perOp(batches*size, func() int64 {
		var fired atomic.Int64
		for range batches {
			var wg sync.WaitGroup
			wg.Add(size)
			for i := range size {
				time.AfterFunc(time.Duration(i*7919%1000)*time.Microsecond, func() {
					fired.Add(1)
					wg.Done()
				})
			}
			wg.Wait()
		}
		return fired.Load()
	})
}

// timerStop starts and stops timers while a million others are pending.
func timerStop() result {
	const pending, n = 1_000_000, 2_000_000
	for i := range pending {
		time.AfterFunc(time.Minute+time.Duration(i)*time.Microsecond, func() {})
	}
	return perOp(n, func() (stopped int64) {
		for i := range n {
			if time.AfterFunc(time.Minute+time.Duration(i*7919%pending)*time.Microsecond, func() {}).Stop() {
				stopped++
			}
		}
		return
	})
}
