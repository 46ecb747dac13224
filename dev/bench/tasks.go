package main

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"runtime"
	"sync"
	"time"
)

// A work makes the task for one run from its ledger. The task must call mark.
// done is called once the tasks have finished, and is on the clock.
type work func(l ledger, n int) (run func(id int), done func() error)

func empty(l ledger, _ int) (func(int), func() error) { return l.mark, nothing }

// doing returns the work of calling f.
func doing(f func()) work {
	return func(l ledger, _ int) (func(int), func() error) {
		mark := l.mark
		return func(id int) {
			f()
			mark(id)
		}, nothing
	}
}

func sleeping(d time.Duration) work {
	return doing(func() { time.Sleep(d) })
}

func hashing(size int) work {
	data := make([]byte, size)
	return doing(func() { sha256.Sum256(data) })
}

func checksumming(size int) work {
	data := make([]byte, size)
	return doing(func() { crc32.ChecksumIEEE(data) })
}

func scanning(size int) work {
	data := make([]byte, size)
	return doing(func() {
		var sum byte
		for _, b := range data {
			sum += b
		}
		runtime.KeepAlive(sum) // or the compiler would drop the loads
	})
}

// locking counts under one mutex that all tasks share.
func locking() work {
	var mu sync.Mutex
	var count int
	return doing(func() {
		mu.Lock()
		count++
		mu.Unlock()
	})
}

// mixing does the rare work for one task in every so many, and the usual work for the others.
func mixing(every int, usual, rare work) work {
	return func(l ledger, n int) (func(int), func() error) {
		runUsual, usualDone := usual(l, n)
		runRare, rareDone := rare(l, n)
		run := func(id int) {
			if id%every == 0 {
				runRare(id)
			} else {
				runUsual(id)
			}
		}
		return run, func() error { return errors.Join(usualDone(), rareDone()) }
	}
}

// encrypting reuses ciphers and buffers, or the row would time the garbage
// collector more than AES.
func encrypting(size int) work {
	type scratch struct {
		mode cipher.BlockMode
		buf  []byte
	}
	scratches := &sync.Pool{New: func() any {
		block, err := aes.NewCipher(make([]byte, 16))
		if err != nil {
			panic(err) // only for a key of the wrong size
		}
		return &scratch{cipher.NewCBCEncrypter(block, make([]byte, aes.BlockSize)), make([]byte, size)}
	}}
	return doing(func() {
		s := scratches.Get().(*scratch)
		s.mode.CryptBlocks(s.buf, s.buf)
		scratches.Put(s)
	})
}

// summing adds two ints and sends the result to one goroutine that totals them.
func summing(l ledger, n int) (func(int), func() error) {
	const addend = 7
	var want int64
	for i := range n {
		want += int64(i&l.mask + addend)
	}

	results := make(chan int, defaultQueue)
	total := make(chan int64)
	go func() {
		var sum int64
		for r := range results {
			sum += int64(r)
		}
		total <- sum
	}()

	mark := l.mark
	run := func(id int) {
		results <- id + addend
		mark(id)
	}
	return run, func() error {
		close(results)
		if got := <-total; got != want {
			return fmt.Errorf("the results add up to %d, want %d", got, want)
		}
		return nil
	}
}
