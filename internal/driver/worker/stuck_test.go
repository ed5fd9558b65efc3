package worker

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/npuguard/npuguard/internal/driver/call"
)

// No real process can be made to outlive SIGKILL, so the children here are stand-ins.
func TestNoCallIsPiledOnAChildThatWillNotDie(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chip, neighbour := address{2, 0}, address{5, 0}
		life, end := context.WithCancel(t.Context())
		stuck := &child{process: &os.Process{Pid: 4242}, life: life}
		stuck.killedAt.Store(&chip)
		var said bytes.Buffer
		if answers := gob.NewEncoder(&said); errors.Join(answers.Encode(answer{}), answers.Encode(answer{})) != nil {
			t.Fatal("an answer cannot be encoded")
		}
		fresh := &child{orders: gob.NewEncoder(io.Discard), answers: gob.NewDecoder(&said)}
		fresh.table.Store(&table{})
		d, err := New(Config{Kind: Sim, StateDir: "unused"})
		if err != nil {
			t.Fatal(err)
		}
		d.child.Store(fresh)
		d.children = []*child{stuck}
		ask := func(ctx context.Context, at address) error {
			_, err := d.probe(ctx, at, time.Minute).send(call.Health, 0)
			return err
		}

		if err := ask(t.Context(), chip); err == nil || !strings.Contains(err.Error(), "worker 4242 is stuck") {
			t.Errorf("the stuck chip gave %v", err)
		}
		err = ask(t.Context(), neighbour)
		end()
		if err = errors.Join(err, ask(t.Context(), chip)); err != nil {
			t.Error(err)
		}
	})
}

// The test holds the child's end of the connection open, as a child that is stuck in the kernel does.
func TestACallEndsOnTimeThoughItsChildStays(t *testing.T) {
	victim := exec.Command("sleep", "600")
	victim.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := victim.Start(); err != nil {
		t.Fatal(err)
	}
	ours, theirs := net.Pipe()
	defer theirs.Close()
	c := &child{process: victim.Process, calls: ours, orders: gob.NewEncoder(io.Discard), answers: gob.NewDecoder(ours)}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := c.exchange(ctx, order{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the call gave %v", err)
	}
	c.kill() // in case the time was up before the call began
	if err := victim.Wait(); err == nil {
		t.Error("the child was not killed")
	}
}
