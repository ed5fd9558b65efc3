package core_test

import (
	"errors"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

const (
	occur     = pb.Assertion_ASSERTION_OCCUR
	recovered = pb.Assertion_ASSERTION_RECOVER
	notice    = pb.Assertion_ASSERTION_NOTICE
	major     = pb.Severity_SEVERITY_MAJOR

	pollEvery = 5 * time.Second
	someCode  = npu.Code(0x80E18005)
)

// rig plays the poller and the publisher for a tracker, against chips whose answers a test sets.
type rig struct {
	*core.Tracker
	asked unit.Asked
	now   stamp.Stamp
	saved *pb.DetectorState

	inventory  *pb.Inventory
	answers    map[npu.ChipID]core.Look
	trouble    map[npu.ChipID]string // "fail" or "hang"
	portDown   map[npu.ChipID]bool
	ports      *core.Ports // of every A5 chip; nil if they cannot be counted
	jobs       jobs
	driverGone bool
	noEvents   bool
	looks      map[npu.ChipID]int

	parts                map[npu.ChipID]*pb.PartsRead_Reading // while it is nil, nothing is asked about them
	partReads, wearReads int

	// reported takes each report; while it is nil the bus is down.
	reported func(core.Report)
}

func newRig(chips int) *rig {
	r := &rig{
		now:     stamp.Stamp{Boot: "boot", Uptime: time.Hour, Wall: time.Unix(1_800_000_000, 0)},
		answers: map[npu.ChipID]core.Look{}, trouble: map[npu.ChipID]string{}, looks: map[npu.ChipID]int{}, portDown: map[npu.ChipID]bool{},
	}
	r.install(pb.Product_PRODUCT_A2, chips, false)
	r.restart()
	return r
}

func (r *rig) install(product pb.Product, chips int, partial bool) {
	r.inventory = &pb.Inventory{Product: product, NamePrefix: "npu", HasNetwork: true, Partial: partial, BootTimeoutSeconds: 180}
	if partial {
		r.inventory.MissingChips = 1
	}
	for id := range uint32(chips) {
		r.inventory.Chips = append(r.inventory.Chips, &pb.Chip{Id: id, ResetGroup: []uint32{id}})
	}
}

func (r *rig) restart() {
	r.Tracker = core.New(core.Config{Poll: pollEvery, Seed: r.now.Uptime.String(), Began: r.now, Asked: r.asked}, r.saved)
	r.WatchHangs(r.jobs.settings, r.now)
}

// pass does all that falls due in the next d.
func (r *rig) pass(d time.Duration) {
	for end := r.now.Add(d); ; {
		if r.AskedAll() {
			r.Start()
		}
		task, chip, rest := r.Next(r.now)
		r.Begin(task)
		rest = r.sample(rest)
		switch {
		case task == core.Refresh:
			r.Refreshed(r.inventory, r.now)
		case task == core.List && r.driverGone:
			r.ListFailed(errors.New("no driver"), r.now)
		case task == core.List:
			r.Listed(r.inventory, r.now)
		case task == core.Subscribe && (r.driverGone || r.noEvents):
			r.Unsubscribed(errors.New("refused"), r.noEvents, r.now)
		case task == core.Subscribe:
			r.Subscribed(r.now)
		case task == core.LookAt:
			r.look(chip, false)
		default:
			r.flush()
			if rest > r.now.Until(end) {
				r.now = end
				return
			}
			r.now = r.now.Add(rest)
		}
	}
}

func (r *rig) look(chip npu.ChipID, reading bool) bool {
	return r.BeginLook(chip, reading, r.now) && r.answer(chip, r.answers[chip])
}

func (r *rig) answer(chip npu.ChipID, look core.Look) bool {
	r.looks[chip]++
	if r.driverGone || r.trouble[chip] != "" {
		r.LookFailed(chip, errors.New("no answer"), r.trouble[chip] == "hang", r.now)
		return false
	}
	look.LinkDown = look.LinkDown && r.LinkInDoubt(chip, look.Codes) || r.portDown[chip] && r.PortInDoubt(chip, look.Codes)
	if !look.OffBus && r.A5PortsInDoubt(chip, look.Codes) {
		look.Ports, look.PortsUnknown = r.ports, r.ports == nil
	}
	r.inquire(chip, look)
	r.Looked(chip, look, r.now)
	return true
}

func (r *rig) flush() {
	for r.reported != nil && r.Urgency() != core.Never {
		report := r.Report(r.now)
		r.saved = report.State
		r.reported(report)
	}
}

// list puts a code in a chip's list, or takes it out.
func (r *rig) list(chip npu.ChipID, code npu.Code, shown bool) {
	look := r.answers[chip]
	look.Codes = slices.DeleteFunc(slices.Clone(look.Codes), func(c npu.Code) bool { return c == code })
	if shown {
		look.Codes = append(look.Codes, code)
	}
	r.answers[chip] = look
}
