package worker

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/dcmi"
	"github.com/npuguard/npuguard/internal/driver/openfiles"
	"github.com/npuguard/npuguard/internal/driver/sim"
)

// Subcommand is the argument with which the executable is started as a child. It must lead to [Serve].
const Subcommand = "driver-worker"

// The descriptors on which a child finds its parent.
const (
	callsFD  = 3
	eventsFD = 4
)

// setup is the first message to a child.
type setup struct {
	Kind Kind
	File dcmi.File
	Path string // of the library, or of the simulator's socket
	Lock string
}

// order is each later message. One with no function only takes or drops the lock.
type order struct {
	call.Request
	// KeepLock has the reset lock held during the call and after it.
	KeepLock bool
}

type answer struct {
	Result call.Result
	// Fatal is why the child cannot go on.
	Fatal string
}

// RunIfChild makes a test binary serve as its own worker. Call it first in TestMain.
func RunIfChild() {
	if len(os.Args) != 2 || os.Args[1] != Subcommand {
		return
	}
	if err := Serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Serve is the life of a child. It returns when the parent has gone, even if a call
// is still running, and the process must then exit.
func Serve() error {
	for _, fd := range []int{callsFD, eventsFD} {
		if _, err := syscall.Getsockname(fd); err != nil {
			return errors.New(Subcommand + " is started by the services, not by hand")
		}
		syscall.CloseOnExec(fd) // the library runs shell commands
	}
	_ = os.WriteFile("/proc/self/comm", []byte(openfiles.WorkerName), 0) // or ps shows "exe"
	calls, events := os.NewFile(callsFD, "calls"), os.NewFile(eventsFD, "events")
	orders := gob.NewDecoder(calls)
	var first setup
	if err := orders.Decode(&first); err != nil {
		return fmt.Errorf("read the worker's set-up: %w", err)
	}
	go relay(first, orders, gob.NewEncoder(calls), events)
	_, _ = events.Read(make([]byte, 1)) // the parent sends nothing here, so this ends when it has gone
	return nil
}

// relay reads orders and carries them out, in one goroutine, so that a call wakes no second thread.
// Reads and writes fail only once the parent has gone, which Serve sees.
func relay(first setup, orders *gob.Decoder, answers *gob.Encoder, events *os.File) {
	library, err := open(first, events)
	lock := flock.New(first.Lock)
	for o := (order{}); orders.Decode(&o) == nil; o = (order{}) {
		var a answer
		if err == nil {
			a.Result, err = o.carryOut(library, lock)
		}
		if err != nil {
			a.Fatal = err.Error()
		}
		_ = answers.Encode(a)
	}
}

func open(first setup, events *os.File) (call.Library, error) {
	if first.File == dcmi.SwitchesFile {
		onEvent := func(e call.SwitchEvent) { _, _ = events.Write(e.Encode()) }
		if first.Kind == Sim {
			return sim.OpenLingqu(first.Path, onEvent)
		}
		return dcmi.OpenLingqu(first.Path, onEvent)
	}
	onEvent := func(e call.Event) { _, _ = events.Write(e.Encode()) }
	if first.Kind == Sim {
		return sim.Open(first.Path, onEvent)
	}
	return dcmi.Open(first.Path, onEvent)
}

func (o order) carryOut(library call.Library, lock *flock.Flock) (result call.Result, err error) {
	if o.KeepLock || o.Func.Disrupts() {
		if err := takeLock(lock); err != nil {
			return result, err
		}
	} else if o.Func.Splits() {
		if err := shareLock(lock); err != nil {
			return result, err
		}
	}
	if o.Func != "" {
		result, err = library.Call(o.Request)
	}
	if !o.KeepLock {
		err = errors.Join(err, lock.Unlock())
	}
	return result, err
}
