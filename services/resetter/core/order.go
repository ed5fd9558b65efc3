package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// An order is a person's call for a reset. It is open until that reset starts, or until it is dropped.
// It must never fire late, so it stands only while whoever gave it keeps saying that they are there.

const (
	// OrderLife is how long an order stands after its sender last read the node's clock.
	OrderLife = time.Minute
	// orderPatience is how long an order that does not wait rides out what passes by itself, such as the lifting of the last fence.
	orderPatience = time.Minute
	// orderRetry is how long an order rests after a guard has turned its attempt away.
	orderRetry   = 15 * time.Second
	maxOrderWait = 24 * time.Hour
)

type order struct {
	*pb.OrderMemory

	// The rest is found out again after a restart.
	looked    bool             // whether the driver has been asked since the pods left
	processes *pb.ResetBlocked // what it said
	refusal   *pb.ResetBlocked // why the last attempt did not start
	turned    bool             // whether a guard has turned it away since the pods left, so that holding the group may be in vain
	lookAt    time.Duration
	ready     bool // as of this decision
}

func (o *order) id() string      { return o.GetOpen().GetOrder().GetId() }
func (o *order) chip() uint32    { return o.GetOpen().GetChip() }
func (o *order) group() []uint32 { return o.GetOpen().GetGroup() }

func (m *Machine) restoreOrders() {
	m.orders = pick.Each(m.mem.Orders, func(saved *pb.OrderMemory) *order { return &order{OrderMemory: saved} })
}

// openOrder returns the order of that id, or nil.
func (m *Machine) openOrder(id string) *order {
	return pick.First(m.orders, func(o *order) bool { return o.id() == id })
}

// ordered reports whether the attempt is a person's.
func (m *Machine) ordered() bool { return m.mem.Attempt.GetInfo().GetOrder() != nil }

// takeOrder opens an order, or says why not.
func (m *Machine) takeOrder(now stamp.Stamp, id string, c *pb.Command) (refusal string) {
	r := c.GetReset_()
	if r.GetEpoch() != m.epoch {
		// The state that is lost may have carried it out, so nothing is announced of it.
		return orderOfLostState
	}
	limit := min(cmp.Or(time.Duration(r.GetWaitSeconds())*time.Second, orderPatience), maxOrderWait)
	at := m.place(now)
	o := &order{OrderMemory: &pb.OrderMemory{
		Open: &pb.OpenOrder{Chip: r.GetChip(), Order: &pb.ResetOrder{
			Id: id, Who: words.Clip(c.GetWho(), maxText), Why: words.Clip(c.GetWhy(), maxText), OverBudget: r.GetOverBudget(), GivenMs: now.Wall.UnixMilli(),
		}},
		Waits: r.GetWaitSeconds() > 0, Since: at.Proto(), EndsNanos: int64(at.Elapsed + limit), Lapses: lapse(now, r.GetGiven()),
	}}
	if now.Until(stamp.From(o.GetLapses())) == 0 {
		o.Ended = words.Save("the command reached the resetter more than %v after it was given, or after a reboot", words.Duration(OrderLife))
	}
	m.orders, m.slot.refusal = append(m.orders, o), nil // the hub is asked afresh
	return o.GetEnded()
}

// lapse is when an order ends whose sender read the node's clock at that time. A time yet to come buys it nothing.
func lapse(now stamp.Stamp, read *pb.Stamp) *pb.Stamp {
	at := stamp.From(read)
	if now.Until(at) > 0 {
		at = now
	}
	return at.Add(OrderLife).Proto()
}

// renewOrder takes word from an order's sender.
func (m *Machine) renewOrder(now stamp.Stamp, r *pb.Command_Renew) {
	switch o := m.openOrder(words.Clip(r.GetOrderId(), maxText)); {
	case o == nil:
	case r.GetGiven() == nil:
		o.Ended = cmp.Or(o.GetEnded(), words.Save("it was withdrawn"))
	case r.GetGiven().GetBootId() == o.GetLapses().GetBootId(): // no order outlives a reboot
		o.Lapses = lapse(now, r.GetGiven())
	}
}

// judgeOrders drops the orders that are over, and finds out which may begin.
func (m *Machine) judgeOrders() {
	for _, o := range slices.Clone(m.orders) {
		if why := m.judgeOrder(o); why != "" {
			m.closeOrder(o)
			m.out.Facts = append(m.out.Facts, &pb.Fact{Body: &pb.Fact_OrderDropped{
				OrderDropped: &pb.OrderDropped{Open: proto.CloneOf(o.GetOpen()), Detail: words.Clip(why, maxText)},
			}})
		}
	}
}

func (m *Machine) closeOrder(o *order) {
	m.orders = slices.DeleteFunc(m.orders, func(other *order) bool { return other == o })
}

// judgeOrder returns why the order is over, if it is.
func (m *Machine) judgeOrder(o *order) (over string) {
	o.ready, o.Open.UntilMs = false, m.millis(time.Duration(o.GetEndsNanos()))
	switch {
	case o.GetEnded() != "":
		return o.GetEnded()
	case m.reached(m.now.Elapsed + m.stamp.Until(stamp.From(o.GetLapses()))):
		return words.Save("the program that gave the command has not been heard from for %v, or the node has rebooted", words.Duration(OrderLife))
	case m.reached(time.Duration(o.GetEndsNanos())):
		waited := time.Duration(o.GetEndsNanos()) - stamp.MomentFrom(o.GetSince()).Elapsed
		if detail := o.GetOpen().GetBlocked().GetDetail(); detail != "" {
			return words.Save("the reset could not start within %v: %v", words.Duration(waited), detail)
		}
		return words.Save("the reset could not start within %v", words.Duration(waited))
	case !m.HasHealth():
		o.Open.Blocked = block(pb.BlockCause_BLOCK_CAUSE_STALE_HEALTH, "the upgrader has not reported the chips' health")
		return ""
	}
	if o.Open.Blocked = m.forbids(o); o.Open.Blocked != nil {
		return o.Open.Blocked.GetDetail()
	}
	if o.Open.Blocked = m.obstructs(o); o.Open.Blocked != nil && (!o.GetWaits() || m.cfg.DryRun) {
		return o.Open.Blocked.GetDetail()
	}
	switch {
	case o.Open.Blocked != nil:
		// Only by asking again does the node learn that a slot is free.
		o.ready = o.Open.Blocked == m.slot.refusal && o.looked && !m.behind(o.group()...) && !m.lifting()
	case m.behind(o.group()...):
		o.Open.Blocked = staleHealth()
	case m.lifting():
		o.Open.Blocked = m.unlifted()
	default:
		o.ready = o.looked
	}
	return ""
}

// forbids is the guard against what no order waits for. It fixes the order's group as it first sees it.
func (m *Machine) forbids(o *order) *pb.ResetBlocked {
	h := m.health(o.chip())
	if h == nil {
		return block(pb.BlockCause_BLOCK_CAUSE_UNKNOWN_GROUP, "this node has no chip %d", o.chip())
	}
	if b := groupless(h); b != nil {
		return b
	}
	if o.group() == nil {
		o.Open.Group = slices.Clone(h.GetChip().GetResetGroup())
	}
	ahead := pick.First(m.orders[:slices.Index(m.orders, o)], func(other *order) bool { return slices.Contains(other.group(), o.chip()) })
	switch {
	case !slices.Equal(o.group(), h.GetChip().GetResetGroup()):
		return block(pb.BlockCause_BLOCK_CAUSE_UNKNOWN_GROUP, "the chips that would go down with it have changed")
	case m.inReset(o.group()):
		return block(pb.BlockCause_BLOCK_CAUSE_OTHER_RESET, "its group is being reset already")
	case ahead != nil:
		return block(pb.BlockCause_BLOCK_CAUSE_OTHER_RESET, "%s has ordered a reset of its group already", cmp.Or(ahead.GetOpen().GetOrder().GetWho(), "somebody"))
	case m.stuck():
		return lockHeld()
	case o.GetOpen().GetOrder().GetOverBudget():
		return nil
	}
	return m.overBudget(o.chip(), o.group())
}

// obstructs is the guard against what an order may wait for.
func (m *Machine) obstructs(o *order) *pb.ResetBlocked {
	b := cmp.Or(m.checking(o.group()), m.occupied(o.group()))
	if b != nil {
		o.looked, o.processes, o.refusal, o.turned = false, nil, nil, false
	} else if m.started() {
		b, o.looked = block(pb.BlockCause_BLOCK_CAUSE_OTHER_RESET, "%s is being reset", m.name(m.mem.Attempt.GetInfo().GetChip())), false
	} else if !o.GetOpen().GetOrder().GetOverBudget() {
		b = m.promisedAway(o.group())
	}
	return cmp.Or(b, o.processes, o.refusal, m.slot.refusal)
}

// watchOrders asks the driver who uses a group that no pod holds. It spares a busy group the attempts, each of which is saved.
func (m *Machine) watchOrders() {
	for _, o := range m.orders {
		if m.asked != nil || m.mem.Attempt != nil || o.group() == nil || cmp.Or(m.checking(o.group()), m.occupied(o.group())) != nil || !m.reached(o.lookAt) {
			continue
		}
		m.ask(Task{Kind: ListProcesses, Chips: o.group()}, func(a *Answer) {
			o.looked, o.processes, o.refusal, o.lookAt = true, heldByProcesses(a, o.group()), nil, m.now.Elapsed+Poll
		})
	}
}

// readyOrder returns the oldest order that lacks at most one of the fleet's slots, or nil.
func (m *Machine) readyOrder() *order {
	return pick.First(m.orders, func(o *order) bool { return o.ready })
}

func (m *Machine) beginOrder(o *order) {
	h := m.health(o.chip())
	// Any fault that keeps the chip out, so that one which outlives the reset makes it a failure.
	a := ailmentOf(h)
	for _, f := range h.GetFaults() {
		if harmful(f) && !slices.Contains(a.codes, f.GetCode()) {
			a.codes = append(a.codes, f.GetCode())
		}
	}
	m.begin(h, a, stamp.MomentFrom(o.GetSince()))
	m.mem.Attempt.Info.Order = proto.CloneOf(o.GetOpen().GetOrder())
}

// turnAway takes a guard's refusal of an order's attempt.
func (m *Machine) turnAway(info *pb.Reset, why *pb.ResetBlocked) {
	if o := m.openOrder(info.GetOrder().GetId()); o != nil && info.GetOrder() != nil && why != nil {
		o.looked, o.refusal, o.turned, o.lookAt = false, why, true, m.now.Elapsed+orderRetry
	}
}

// fulfil closes the attempt's order if its reset may start now, and reports whether it may.
func (m *Machine) fulfil(info *pb.Reset) bool {
	o := m.openOrder(info.GetOrder().GetId())
	switch {
	case o == nil || m.judgeOrder(o) != "" || !o.ready:
		return false
	case m.disturbed != nil:
		m.turnAway(info, m.disturbed)
		return false
	case m.cfg.DryRun:
		o.Open.Blocked = block(pb.BlockCause_BLOCK_CAUSE_DRY_RUN, "chips %v would have been reset, but this is a dry run", o.group())
		o.Ended = o.Open.Blocked.GetDetail()
		return false
	}
	m.closeOrder(o)
	return true
}

// orderNeeds lists the groups that people wait for. An order that does not wait frees nothing.
func (m *Machine) orderNeeds() (needs []*need) {
	for _, o := range m.orders {
		if !o.GetWaits() || o.group() == nil || m.cfg.DryRun {
			continue
		}
		n := &need{group: o.group(), ordered: true, overBudget: o.GetOpen().GetOrder().GetOverBudget(), ends: new(time.Duration(o.GetEndsNanos()))}
		if needs = append(needs, n); !o.turned && m.checking(o.group()) == nil {
			n.chips = []uint32{o.chip()}
		}
	}
	return needs
}

func (m *Machine) describeOrders() {
	m.mem.Orders = pick.Each(m.orders, func(o *order) *pb.OrderMemory { return o.OrderMemory })
	m.state.Orders = pick.Each(m.orders, (*order).GetOpen)
}

func orderAttributes(o *pb.ResetOrder) map[string]string {
	return map[string]string{
		"npuguard.order.id": o.GetId(), "npuguard.order.over_budget": fmt.Sprint(o.GetOverBudget()),
		"npuguard.order.who": o.GetWho(), "npuguard.order.why": o.GetWhy(),
	}
}
