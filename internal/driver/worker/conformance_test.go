package worker_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// expected is what must be reported of a kind of node. Group and target are those of its last chip.
type expected struct {
	product    pb.Product
	prefix     string
	chips      int
	group      []npu.ChipID
	target     npu.ChipID
	subscribes bool
	link, bmc  bool
}

func upTo(n npu.ChipID) (ids []npu.ChipID) {
	for id := range n {
		ids = append(ids, id)
	}
	return ids
}

func expectations() map[simulator.Hardware]expected {
	type ids = []npu.ChipID
	return map[simulator.Hardware]expected{
		simulator.Ascend310:   {pb.Product_PRODUCT_310, "Ascend310", 8, ids{4, 5, 6, 7}, 7, false, false, true},
		simulator.Ascend310B:  {pb.Product_PRODUCT_310B, "Ascend310", 1, ids{0}, 0, false, false, false},
		simulator.Ascend310P:  {pb.Product_PRODUCT_310P, "Ascend310P", 4, ids{3}, 3, false, false, true},
		simulator.Duo:         {pb.Product_PRODUCT_300I_DUO, "Ascend310P", 8, ids{6, 7}, 6, false, false, true},
		simulator.Ascend910:   {pb.Product_PRODUCT_910, "Ascend910", 8, ids{4, 5, 6, 7}, 7, true, true, false},
		simulator.A2:          {pb.Product_PRODUCT_A2, "Ascend910", 8, upTo(8), 7, true, true, false},
		simulator.A2x16:       {pb.Product_PRODUCT_A2, "Ascend910", 16, upTo(16), 15, true, true, false},
		simulator.A2Cards:     {pb.Product_PRODUCT_A2, "Ascend910", 8, ids{7}, 7, true, false, true},
		simulator.A3:          {pb.Product_PRODUCT_A3, "Ascend910", 16, ids{6, 7, 14, 15}, 15, true, true, true},
		simulator.A3NoBrother: {pb.Product_PRODUCT_A3, "Ascend910", 16, ids{14, 15}, 15, true, true, true},
		simulator.A5:          {pb.Product_PRODUCT_A5, "npu", 8, ids{7}, 7, true, true, true},
		simulator.Atlas350:    {pb.Product_PRODUCT_A5, "npu", 8, upTo(8), 7, true, false, false},
		simulator.Unknown:     {pb.Product_PRODUCT_UNSPECIFIED, "Ascend", 2, nil, 1, true, false, false},
	}
}

func groupOf(inventory *pb.Inventory, id npu.ChipID) (group []npu.ChipID, target npu.ChipID) {
	chip := inventory.GetChips()[slices.IndexFunc(inventory.GetChips(), func(c *pb.Chip) bool { return c.GetId() == uint32(id) })]
	for _, member := range chip.GetResetGroup() {
		group = append(group, npu.ChipID(member))
	}
	return group, npu.ChipID(chip.GetResetTarget())
}

func TestConformance(t *testing.T) {
	checks := map[string]func(rig, expected, npu.ChipID){
		"inventory": checkInventory, "queries": checkQueries, "events": checkEvents,
		"losses": checkLosses, "reset": checkReset, "out-of-band": checkOutOfBand,
	}
	for _, hardware := range simulator.AllHardware() {
		want := expectations()[hardware]
		for name, check := range checks {
			t.Run(string(hardware)+"/"+name, func(t *testing.T) {
				onBoth(t, simulator.Config{Hardware: hardware}, func(r rig) { check(r, want, npu.ChipID(want.chips-1)) })
			})
		}
	}
}

func checkInventory(r rig, want expected, last npu.ChipID) {
	inventory := got(r.d.Inventory(r.ctx)).must(r)
	same(r, inventory.GetProduct(), want.product)
	same(r, inventory.GetResource(), "huawei.com/"+want.prefix)
	same(r, inventory.GetDriverVersion(), "25.0.sim")
	same(r, inventory.GetPartial(), false)
	same(r, len(inventory.GetChips()), want.chips)
	for i, chip := range inventory.GetChips() {
		actual := r.State().Chips[chip.GetId()]
		same(r, chip.GetName(), fmt.Sprintf("%s-%d", want.prefix, actual.ID))
		same(r, []int32{chip.GetLogicId(), actual.LogicID}, []int32{int32(i), int32(i)})
		if want.product != pb.Product_PRODUCT_A5 {
			same(r, []int32{chip.GetCardId(), chip.GetDeviceId()}, []int32{actual.Card, actual.Device})
		}
		if want.link && want.product != pb.Product_PRODUCT_A5 {
			same(r, chip.GetIp(), fmt.Sprintf("192.0.2.%d", 10+actual.ID))
		}
	}
	group, target := groupOf(inventory, last)
	same(r, group, want.group)
	same(r, target, want.target)

	pod := []int32{inventory.GetSuperPodId(), inventory.GetServerIndex(), inventory.GetRackId()}
	switch r.State().Hardware {
	case simulator.A3, simulator.A3NoBrother:
		same(r, pod, []int32{7, 2, 0})
	case simulator.A5:
		same(r, pod, []int32{7, 2, 5})
	default:
		same(r, pod, []int32{-2, -2, 0})
	}
}

func checkQueries(r rig, want expected, chip npu.ChipID) {
	got(r.d.Health(r.ctx, chip)).is(r, driver.Healthy)
	got(r.d.Booted(r.ctx, chip)).is(r, true)
	got(r.d.Processes(r.ctx, chip)).is(r, nil)

	var codes []npu.Code
	for code := fault; len(codes) < simulator.MaxCodes; code++ {
		codes = append(codes, code)
		r.ok(r.Raise(chip, code))
	}
	got(r.d.Health(r.ctx, chip)).is(r, driver.Major)
	got(r.d.Codes(r.ctx, chip)).is(r, codes)
	r.ok(r.Clear(chip, fault))
	got(r.d.Codes(r.ctx, chip)).is(r, codes[1:])

	var pids []int32
	var listed []driver.PID
	for pid := range int32(simulator.MaxProcesses) {
		pids, listed = append(pids, 4000+pid), append(listed, driver.PID(4000+pid))
	}
	r.ok(r.SetProcesses(chip, pids...))
	got(r.d.Processes(r.ctx, chip)).is(r, listed)

	got(r.d.Health(r.ctx, chip+1)).fails(r, driver.ErrDropped)
	if !want.link {
		got(r.d.LinkUp(r.ctx, chip)).fails(r, driver.ErrUnsupported)
		return
	}
	got(r.d.LinkUp(r.ctx, chip)).is(r, true)
	r.ok(r.Raise(chip, npu.CodeLinkDown))
	got(r.d.LinkUp(r.ctx, chip)).is(r, false)
}

func checkEvents(r rig, want expected, chip npu.ChipID) {
	if !want.subscribes {
		r.fails(r.d.Watch(r.ctx, func() { r.t.Error("ready with no subscription") }, nil), driver.ErrUnsupported)
		return
	}
	r.ok(r.Burst(chip, otherFault, 1)) // too early: nothing is replayed
	w := r.watch()
	r.ok(r.SetDriver(simulator.Driver{Epoch1970: true, StaleRecoveryTime: true}))
	r.ok(r.Raise(chip, fault))
	r.ok(r.Clear(chip, fault))
	r.ok(r.Burst(chip, fault, 1))
	for _, assertion := range []pb.Assertion{pb.Assertion_ASSERTION_OCCUR, pb.Assertion_ASSERTION_RECOVER, pb.Assertion_ASSERTION_NOTICE} {
		same(r, w.next(), driver.Event{Chip: chip, Code: fault, Assertion: assertion, Severity: pb.Severity_SEVERITY_MAJOR})
	}
	got(r.d.Codes(r.ctx, chip)).is(r, nil)
}

func checkLosses(r rig, want expected, chip npu.ChipID) {
	got(r.d.Inventory(r.ctx)).must(r)
	for _, loss := range []simulator.Loss{simulator.NotReady, simulator.Vanished} {
		r.ok(r.Lose(chip, loss))
		got(r.d.Health(r.ctx, chip)).fails(r, driver.ErrDropped)
		got(r.d.Codes(r.ctx, chip)).fails(r, call.Internal)
		got(r.d.Processes(r.ctx, chip)).fails(r, driver.ErrDropped)

		inventory := got(r.d.Inventory(r.ctx)).must(r)
		group, _ := groupOf(inventory, chip)
		same(r, group, want.group)
		same(r, len(inventory.GetChips()), want.chips)
		got(r.d.Health(r.ctx, chip)).fails(r, driver.ErrDropped)

		r.ok(r.Restore(chip))
		got(r.d.Health(r.ctx, chip)).is(r, driver.Healthy)
	}
	r.ok(r.Lose(chip, simulator.Heartbeat))
	got(r.d.Health(r.ctx, chip)).is(r, driver.Critical)
	got(r.d.Codes(r.ctx, chip)).is(r, []npu.Code{npu.CodeDropped})
}

// checkReset resets every chip's group, and compares what went down with what the inventory promised.
func checkReset(r rig, want expected, last npu.ChipID) {
	inventory := got(r.d.Inventory(r.ctx)).must(r)
	if want.group == nil {
		r.fails(r.d.Reset(r.ctx, last, driver.InBand), driver.ErrUnsupported)
		same(r, r.State().Resets, nil)
		return
	}
	for chip := range last + 1 {
		group, target := groupOf(inventory, chip)
		r.ok(r.Raise(chip, fault))
		r.ok(r.d.Reset(r.ctx, target, driver.InBand))
		r.awaitBoot(group...)
		if down := slices.Clone(r.State().Resets[chip].Down); r.State().Hardware == simulator.Atlas350 { // whose group is wider, to be safe
			same(r, slices.DeleteFunc(down, func(id npu.ChipID) bool { return slices.Contains(group, id) }), nil)
		} else {
			same(r, down, group)
		}
		got(r.d.Codes(r.ctx, chip)).is(r, nil)
		got(r.d.Health(r.ctx, chip)).is(r, driver.Healthy)
	}
	same(r, len(r.State().Resets), want.chips)
}

func checkOutOfBand(r rig, want expected, chip npu.ChipID) {
	if !want.bmc {
		got(r.d.OutOfBandReady(r.ctx, chip)).fails(r, driver.ErrUnsupported)
		r.fails(r.d.Detach(r.ctx, chip), driver.ErrUnsupported)
		r.lockIsFree(true)
		return
	}
	r.ok(r.SetDriver(simulator.Driver{BMCDown: true}))
	got(r.d.OutOfBandReady(r.ctx, chip)).is(r, false)
	r.ok(r.SetDriver(simulator.Driver{}))
	got(r.d.OutOfBandReady(r.ctx, chip)).is(r, true)

	r.ok(r.Raise(chip, fault))
	r.ok(r.SetResetOutcome(simulator.OnlyOutOfBand))
	r.fails(r.d.Reset(r.ctx, want.target, driver.InBand), call.ResetFailed)
	r.fails(r.d.Reset(r.ctx, want.target, driver.OutOfBand), call.ResetFailed) // not detached

	r.ok(r.d.Detach(r.ctx, want.target))
	r.lockIsFree(false)
	got(r.d.Inventory(r.ctx)).must(r) // must not make the library forget the Detach
	r.ok(r.d.Reset(r.ctx, want.target, driver.OutOfBand))
	r.lockIsFree(false)
	got(r.d.Health(r.ctx, chip)).fails(r, driver.ErrDropped)
	r.ok(r.d.Rescan(r.ctx, want.target))
	r.lockIsFree(true)

	r.awaitBoot(want.group...)
	same(r, r.State().Resets[2].Down, want.group)
	got(r.d.Codes(r.ctx, chip)).is(r, nil)
}
