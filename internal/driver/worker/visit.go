package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/driver/call"
)

// address is a chip by its card and its index there. With dcmiv2, each chip passes for a card.
type address struct{ card, device int32 }

func wholeNode() address { return address{-1, -1} }

// subject is a function, and what it is called on.
type subject struct {
	f  call.Func
	at address
}

// anyCall stands for whichever call was last made on the same address.
func (s subject) anyCall() subject { return subject{at: s.at} }

// blamed is the address whose calls wait for a child that was killed in this one, and will not die.
// The queries about parts share one that is no chip's, so that they keep no chip from being watched.
func (s subject) blamed() address {
	if s.f.AboutPart() {
		return address{-2, -2}
	}
	if s.sampled() { // each chip's samples have one of their own, so that they hold up no other chip's either
		return address{-3 - s.at.card, s.at.device}
	}
	return s.at
}

// visit is one operation's use of a child: the main one, in its turn, or one that serves nothing else.
type visit struct {
	d     *Driver
	about subject
	c     *child
	// main says that the visit holds the turn. If not, its child ends with it.
	main bool
	// pinned keeps it in the main child however long it takes, as that child holds the reset lock.
	pinned bool
	// asked says that a call was made, and troubled that one was slow or ended the child.
	asked, troubled bool
}

// visit runs op with an initialised child. A query that has been slow or has crashed gets a
// child of its own until it is seen to return promptly, and so does the chip's next call.
func (d *Driver) visit(ctx context.Context, about subject, op func(*visit) (call.Result, error)) (none call.Result, err error) {
	if err := d.awaitKilled(ctx, about.blamed()); err != nil {
		return none, err
	}
	v := &visit{d: d, about: about}
	if v.main, err = d.takeTurnFor(ctx, about); v.main {
		v.c, err = d.ready(ctx)
		v.pinned = about.f.Disrupts() || err == nil && d.keepsLock(v.c)
	} else if err == nil {
		v.c, err = d.launch(ctx, false)
	}
	defer v.end()
	if err != nil {
		return none, err
	}
	return op(v)
}

// takeTurnFor reports whether it has taken the turn. It leaves that to others if the subject is
// suspected, or comes to be during the wait.
func (d *Driver) takeTurnFor(ctx context.Context, about subject) (bool, error) {
	if d.suspected(about) {
		return false, nil
	}
	if err := take(ctx, d.turn); err != nil {
		return false, err
	}
	if d.suspected(about) {
		<-d.turn
		return false, nil
	}
	return true, nil
}

func (v *visit) end() {
	if v.asked {
		v.d.judge(v.about, v.troubled)
	}
	if v.main {
		<-v.d.turn
	} else if v.c != nil {
		v.c.kill()
	}
}

// send makes one call on the visit's address. A limit of 0 leaves the deadline to ctx.
func (v *visit) send(ctx context.Context, f call.Func, arg int32, limit time.Duration) (call.Result, error) {
	return v.sendRequest(ctx, v.c.table.Load().request(f, v.about.at, arg), limit)
}

func (v *visit) sendRequest(ctx context.Context, r call.Request, limit time.Duration) (call.Result, error) {
	o := order{Request: r, KeepLock: v.main && v.d.keepsLock(v.c)}
	aside := make(chan struct{})
	slow := time.AfterFunc(v.d.config.Patience, func() {
		defer close(aside)
		v.stepAside()
	})
	result, err := v.c.send(ctx, v.about.blamed(), o, limit)
	if !slow.Stop() {
		<-aside
	}
	v.asked, v.troubled = true, v.troubled || !v.c.alive() && ctx.Err() == nil
	return result, err
}

// stepAside leaves the child to the call that it is in. Whoever has the turn next starts another.
func (v *visit) stepAside() {
	if v.troubled = true; v.main && !v.pinned {
		v.main = false
		v.d.judge(v.about, true)
		v.d.child.Store(nil)
		<-v.d.turn
	}
}

// send has the child carry out one order, and gives a status other than [call.OK] as the error.
func (c *child) send(ctx context.Context, at address, o order, limit time.Duration) (call.Result, error) {
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	result, err := c.exchange(ctx, o)
	if err != nil && !c.alive() {
		c.killedAt.CompareAndSwap(nil, new(at))
	}
	if err == nil && result.Status != call.OK {
		err = result.Status
	}
	if err != nil {
		return call.Result{}, fmt.Errorf("%s: %w", o.Func, err)
	}
	return result, nil
}

// refused reports whether the library answered with an error, as against hanging or crashing.
func refused(err error) bool { return errors.As(err, new(call.Status)) }

func (d *Driver) suspected(s subject) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s.f.AboutPart() || s.sampled() {
		// Trouble with one keeps its like out of the main child, so that they hold up the polls only once.
		for other, troubled := range d.suspects {
			if troubled && (other.f == s.f || other.f.AboutPart() && s.f.AboutPart()) {
				return true
			}
		}
	}
	return !s.f.Disrupts() && (d.suspects[s] || d.suspects[s.anyCall()])
}

func (d *Driver) judge(s subject, troubled bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s.f.Disrupts() {
		return
	}
	if d.suspects[s] = troubled; !s.f.AboutPart() && !s.sampled() {
		d.suspects[s.anyCall()] = troubled
	}
}
