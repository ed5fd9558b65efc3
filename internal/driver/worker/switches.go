package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/dcmi"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The switches' library copies the kernel's faults once in a process, and from then on knows only
// its events. One that it loses also makes it swallow the next about that fault. So each list comes
// from a new child, and the one lasting child, the subscriber, is replaced when a list shows it wrong.

// firstSwitchRoom is the capacity with which the list is first asked for.
const firstSwitchRoom = 128

var _ driver.Switches = (*Driver)(nil)

// switchChips is what a call of the switches' library is about. No chip's call waits for a child that is stuck there.
func switchChips() address { return address{-3, -3} }

// switchPlace is what the library knows a fault by.
type switchPlace struct {
	subType    uint32
	chip, port uint16
}

func placeOf(e call.SwitchEvent) switchPlace { return switchPlace{e.SubType, e.Chip, e.Port} }

// switchSet is active faults.
type switchSet map[switchPlace]call.SwitchEvent

func switchSetOf(faults []call.SwitchEvent) switchSet {
	set := switchSet{}
	for _, f := range faults {
		set[placeOf(f)] = f
	}
	return set
}

// changesTo returns the events that lead from the set to a list.
func (s switchSet) changesTo(list []call.SwitchEvent) (events []call.SwitchEvent) {
	same := func(a, b call.SwitchEvent) bool {
		return a.Type == b.Type && a.PeerKind == b.PeerKind && a.PeerID == b.PeerID
	}
	ended := maps.Clone(s)
	for _, f := range list {
		if old, active := s[placeOf(f)]; active && same(old, f) {
			delete(ended, placeOf(f))
		} else {
			f.Assertion = call.Occurred
			events = append(events, f)
		}
	}
	var recoveries []call.SwitchEvent
	for _, f := range ended {
		f.Assertion = call.Recovered
		recoveries = append(recoveries, f)
	}
	return slices.Concat(recoveries, events)
}

// switchChild is a child that has loaded the switches' library.
type switchChild struct {
	*child
	// faults is the library's copy, after any subscription was made.
	faults []call.SwitchEvent
	events <-chan call.SwitchEvent // closed when the child has gone
	stop   context.CancelFunc
}

// end gives the child's place among the library's 15 processes back. If it will not die, no other is started.
func (c *switchChild) end() {
	c.stop()
	c.kill()
	c.killedAt.Store(new(switchChips()))
}

// SwitchFaults implements [driver.Switches]. It starts a process, which ends with the call.
// It gives [driver.ErrUnsupported] only on a node that has no switches.
func (d *Driver) SwitchFaults(ctx context.Context) ([]*pb.SwitchFault, error) {
	c, err := d.openSwitches(ctx, false)
	if err != nil {
		return nil, fmt.Errorf("list the switches' faults: %w", err)
	}
	c.end()
	if lists := d.switchLists.Load(); lists != nil {
		select {
		case *lists <- c.faults:
		default: // the subscription has not looked at the last one yet
		}
	}
	faults := make([]*pb.SwitchFault, len(c.faults))
	for i, f := range c.faults {
		faults[i] = switchFault(f)
	}
	return faults, nil
}

// WatchSwitches implements [driver.Switches]. ready and handle may block, and may call the driver. It gives
// [driver.ErrUnsupported] only on a node that has no switches, and [ErrLost] when its child ends.
func (d *Driver) WatchSwitches(ctx context.Context, ready func(), handle func(driver.SwitchEvent)) error {
	lists := make(chan []call.SwitchEvent, 1)
	if !d.switchLists.CompareAndSwap(nil, &lists) {
		return errors.New("the switches are being watched already")
	}
	defer d.switchLists.Store(nil)
	var known, listed switchSet // the second is the list that ended the last child
	pass := func(e call.SwitchEvent) {
		switch e.Assertion {
		case call.Occurred:
			known[placeOf(e)] = e
			handle(driver.SwitchEvent{Fault: switchFault(e), Assertion: pb.Assertion_ASSERTION_OCCUR})
		case call.Recovered:
			delete(known, placeOf(e))
			handle(driver.SwitchEvent{Fault: switchFault(e), Assertion: pb.Assertion_ASSERTION_RECOVER})
		}
	}
	for {
		c, err := d.openSwitches(ctx, true)
		if err != nil {
			return fmt.Errorf("subscribe to the switches' events: %w", err)
		}
		if known == nil {
			known, listed = switchSetOf(c.faults), switchSetOf(c.faults)
			ready()
		}
		// The caller may go by either, and a port may have changed back since that list.
		for _, e := range pick.Distinct(slices.Concat(known.changesTo(c.faults), listed.changesTo(c.faults))) {
			pass(e)
		}
		known = switchSetOf(c.faults)
		listed, err = c.follow(ctx, lists, known, pass)
		if c.end(); err != nil {
			return err
		}
		slog.Debug("the switches' events do not agree with their list, so a new worker takes over")
	}
}

// follow passes on events. It returns the first list that differs from what they have made known.
func (c *switchChild) follow(ctx context.Context, lists <-chan []call.SwitchEvent, known switchSet, pass func(call.SwitchEvent)) (switchSet, error) {
	for ctx.Err() == nil {
		select {
		case e, open := <-c.events:
			if !open {
				return nil, c.lost(ctx)
			}
			pass(e)
		case list := <-lists:
			if len(known.changesTo(list)) > 0 {
				return switchSetOf(list), nil
			}
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

// openSwitches returns a new child that has listed the faults. Close will find it.
func (d *Driver) openSwitches(ctx context.Context, subscribe bool) (_ *switchChild, err error) {
	if err := d.needA3(ctx); err != nil {
		return nil, err
	}
	if err := d.awaitKilled(ctx, switchChips()); err != nil {
		return nil, err
	}
	events := make(chan call.SwitchEvent)
	wanted, stop := context.WithCancel(ctx)
	c := &switchChild{events: events, stop: stop}
	c.child, err = d.start(ctx, dcmi.SwitchesFile, func(_ *child, stream io.Reader) {
		defer close(events)
		call.ReadSwitchEvents(stream, func(e call.SwitchEvent) { wakeup.Send(wanted, events, e) })
	})
	if err != nil {
		stop()
		return nil, err
	}
	if _, err = d.askSwitches(ctx, c, call.SwitchInit, 0); err == nil && subscribe {
		_, err = d.askSwitches(ctx, c, call.SwitchSubscribe, 0)
	}
	if err == nil {
		c.faults, err = d.listSwitches(ctx, c)
	}
	if err != nil {
		c.end()
		return nil, err
	}
	return c, nil
}

// needA3 gives [driver.ErrUnsupported] on any other product.
func (d *Driver) needA3(ctx context.Context) (err error) {
	s := d.known.Load()
	if s == nil {
		if s, err = d.survey(ctx); err != nil {
			return err
		}
	}
	if s.inventory.GetProduct() != pb.Product_PRODUCT_A3 {
		return driver.ErrUnsupported
	}
	return context.Cause(ctx)
}

// listSwitches asks again with more room while the list fills it, since the library does not say when it has cut one.
func (d *Driver) listSwitches(ctx context.Context, c *switchChild) ([]call.SwitchEvent, error) {
	for room := firstSwitchRoom; ; room = min(8*room, call.MaxSwitchList) {
		result, err := d.askSwitches(ctx, c, call.SwitchList, int32(room))
		if faults := call.SwitchEvents(result.Values); err != nil || len(faults) < room {
			return faults, err
		}
		if room == call.MaxSwitchList {
			return nil, fmt.Errorf("the library lists %d faults, which is all that it can, so there may be more", room)
		}
	}
}

func (d *Driver) askSwitches(ctx context.Context, c *switchChild, f call.Func, arg int32) (call.Result, error) {
	result, err := c.send(ctx, switchChips(), order{Request: call.Request{Func: f, Arg: arg}}, d.config.QueryLimit)
	if status := call.OK; errors.As(err, &status) {
		err = fmt.Errorf("%s: %w", f, call.SwitchStatus(status))
	}
	return result, err
}

func switchFault(e call.SwitchEvent) *pb.SwitchFault {
	return &pb.SwitchFault{
		EventType: e.Type, SubType: e.SubType, PeerKind: uint32(e.PeerKind), PeerId: uint32(e.PeerID), SwitchChip: uint32(e.Chip), Port: uint32(e.Port),
		Severity: driver.Health(e.Severity).Severity(), RaisedMs: max(int64(e.Millis), 0),
	}
}
