package worker

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/npuguard/npuguard/internal/driver/call"
)

// No real process can be made to outlive SIGKILL, so the children here are stand-ins.
func TestNoCallIsPiledOnAChildThatWillNotDie(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chip, neighbour := address{2, 0}, address{5, 0}
		stuck := &child{process: &os.Process{Pid: 4242}, dead: make(chan struct{})}
		var said bytes.Buffer
		if answers := gob.NewEncoder(&said); errors.Join(answers.Encode(answer{}), answers.Encode(answer{})) != nil {
			t.Fatal("an answer cannot be encoded")
		}
		fresh := &child{orders: gob.NewEncoder(io.Discard), answers: gob.NewDecoder(&said)}
		d := &Driver{killed: map[address]*child{chip: stuck}}
		ask := func(ctx context.Context, at address) error {
			_, err := d.send(ctx, fresh, call.Health, at, 0, time.Minute)
			return err
		}

		if err := ask(t.Context(), chip); err == nil || !strings.Contains(err.Error(), "worker 4242 is stuck") {
			t.Errorf("the stuck chip gave %v", err)
		}
		err := ask(t.Context(), neighbour)
		close(stuck.dead)
		if err = errors.Join(err, ask(t.Context(), chip)); err != nil {
			t.Error(err)
		}
	})
}
