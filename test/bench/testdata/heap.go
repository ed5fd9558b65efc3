// This file is laid over each program for "make heap-profiles". It is no part of the product.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"syscall"
)

// At SIGUSR2 the process writes its heap profile to the file $HEAP_PROFILES/PID, which appears whole.
func init() {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR2)
	go func() {
		<-asked
		runtime.GC() // a profile shows the heap as of the last collection
		path := filepath.Join(os.Getenv("HEAP_PROFILES"), fmt.Sprint(os.Getpid()))
		file, err := os.Create(path + ".new")
		if err == nil {
			err = errors.Join(pprof.WriteHeapProfile(file), file.Close(), os.Rename(file.Name(), path))
		}
		if err != nil {
			panic(err)
		}
	}()
}
