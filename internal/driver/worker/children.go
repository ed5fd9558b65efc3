package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/dcmi"
)

// table is what a child's library learnt at its last init.
type table struct {
	v2    bool
	cards []int64 // the result of call.List
}

func (t *table) lists(card int32) bool { return slices.Contains(t.cards, int64(card)) }

// request addresses a call. The arg of [call.PhysicalID] is the chip's logic id.
func (t *table) request(f call.Func, at address, arg int32) call.Request {
	r := call.Request{Func: f, V2: t.v2, Card: at.card, Device: at.device, Arg: arg}
	if f == call.PhysicalID {
		r.Device, r.Arg = arg, 0
	} else if t.v2 {
		r.Device = at.card
	}
	return r
}

// launch returns a new child that Close will find, with its library initialised.
func (d *Driver) launch(ctx context.Context, keepLock bool) (*child, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if err := d.awaitKilled(ctx, wholeNode()); err != nil {
		return nil, err
	}
	c, err := d.start(ctx, dcmi.ChipsFile, (*child).readEvents)
	if err != nil {
		return nil, err
	}
	return c, d.initialise(ctx, c, keepLock)
}

// start returns a new child that Close will find. Its events go to follow, which must read them to their end.
func (d *Driver) start(ctx context.Context, file dcmi.File, follow func(*child, io.Reader)) (*child, error) {
	c, err := spawn(ctx, d.config, file, follow)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	d.children = append(slices.DeleteFunc(d.children, (*child).gone), c)
	d.mu.Unlock()
	return c, nil
}

// ready returns the main child, with its library initialised. It needs the turn.
func (d *Driver) ready(ctx context.Context) (*child, error) {
	if c := d.child.Load(); c.alive() {
		return c, nil
	}
	c, err := d.launch(ctx, d.holds.Load() > 0)
	if err != nil {
		if refused(err) {
			d.dropListener()
		}
		return nil, err
	}
	d.child.Store(c)
	return c, nil
}

// renew has the main child read the list of cards afresh. Init is slow and may hang,
// so it runs in a new child, which takes over only once it has succeeded.
func (d *Driver) renew(ctx context.Context) (*table, error) {
	var fresh *child
	if c := d.child.Load(); c.alive() && !d.keepsLock(c) {
		var err error
		if fresh, err = d.launch(ctx, false); err != nil {
			return nil, err
		}
		defer func() {
			if fresh != nil {
				fresh.kill()
			}
		}()
	}
	if err := take(ctx, d.turn); err != nil {
		return nil, err
	}
	defer func() { <-d.turn }()
	before := d.child.Load()
	if fresh != nil && (!before.alive() || !d.keepsLock(before)) {
		d.child.Store(fresh)
		fresh, before = before, nil
	}
	c, err := d.ready(ctx)
	// The reset lock cannot be handed over, and an init would make the library forget a Detach.
	if err == nil && c == before && d.keepsLock(c) && !c.detached.Load() {
		err = d.initialise(ctx, c, true)
	}
	if err != nil {
		return nil, err
	}
	return c.table.Load(), nil
}

// initialise has the library read the list of cards. On failure the child is
// ended, since its library is then in no known state.
func (d *Driver) initialise(ctx context.Context, c *child, keepLock bool) error {
	t := &table{}
	orderOf := func(f call.Func) order { return order{Request: t.request(f, wholeNode(), 0), KeepLock: keepLock} }
	// A failing dcmiv2_init erases what a good dcmi_init built, so it comes second.
	_, err := c.send(ctx, wholeNode(), orderOf(call.Init), initLimit)
	if refused(err) {
		t.v2 = true
		if _, errV2 := c.send(ctx, wholeNode(), orderOf(call.Init), initLimit); !errors.Is(errV2, call.Unsupported) {
			err = errV2
		}
	}
	if err == nil {
		var list call.Result
		list, err = c.send(ctx, wholeNode(), orderOf(call.List), d.config.QueryLimit)
		t.cards = list.Values
	}
	if err != nil {
		c.kill()
		return fmt.Errorf("initialise the driver: %w", err)
	}
	c.table.Store(t)
	return nil
}

// awaitKilled keeps children that will not die from piling up behind one chip.
func (d *Driver) awaitKilled(ctx context.Context, at address) error {
	for _, c := range d.living() {
		if last := c.killedAt.Load(); last != nil && *last == at {
			if err := c.awaitDeath(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// living returns the children that have not gone yet, killed or not.
func (d *Driver) living() []*child {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(d.children), (*child).gone)
}
