package simulator

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/npuguard/npuguard/internal/driver/call"
)

// The library's functions that npuguard does not call. A plugin that loads the library itself may.
const (
	cardOf       call.Func = "card-of"       // Device is a logic id; the card and device ids
	logicOf      call.Func = "logic-of"      // Device is a physical id; the logic id
	deviceType   call.Func = "device-type"   // 0, for an NPU
	productType  call.Func = "product-type"  // the card's name as Text
	workMode     call.Func = "work-mode"     // 1, for SMP
	faultEvent   call.Func = "fault-event"   // the logic id whose events the caller may wait for
	activeEvents call.Func = "active-events" // the code of each active fault, with its severity above bit 32
)

func (s *Simulator) askUnbound(r call.Request, c *chip) (result call.Result) {
	hardware := s.config.Hardware
	mainboard, hasMainboard := map[Hardware]int64{A2: 0, A2x16: 0, A2Cards: 0, A3: 0x18, A3NoBrother: 0x1C}[hardware]
	if s.build.v2 {
		mainboard, hasMainboard = hardware.fabric().mainboard, true
	}
	name := map[Hardware]string{Ascend310: "Atlas 300I", Ascend310B: "Atlas 200I A2", Ascend310P: "Atlas 300I Pro", Duo: "Atlas 300I Duo"}[hardware]
	switch {
	case r.Func == cardOf:
		return values(int64(c.card), int64(c.device))
	case r.Func == logicOf, r.Func == faultEvent && hardware != Ascend310:
		return values(int64(c.logic))
	case r.Func == deviceType:
		return values(0)
	case r.Func == call.MainboardID && hasMainboard:
		return values(mainboard)
	case r.Func == productType && name != "":
		return call.Result{Text: name}
	case r.Func == workMode && hardware == Ascend910:
		return values(1)
	case r.Func == activeEvents && r.V2:
		for _, f := range c.faults {
			result.Values = append(result.Values, int64(severity(f.code))<<32|int64(f.code))
		}
		return result
	}
	return failed(call.Unsupported)
}

// lend serves a thread that waits for events itself. It takes a subscriber's place, and is first told whether it got one.
func (s *Simulator) lend(ctx context.Context, w io.Writer) {
	p, status := s.join(), call.Occupied
	defer s.leave(p)
	s.change(func() {
		if s.subscribers() < maxSubscribers {
			p.subscribed, status = true, call.OK
		}
	})
	if _, err := fmt.Fprintln(w, int32(status)); err == nil && status == call.OK {
		s.deliver(ctx, w, strconv.FormatInt(p.id, 10))
	}
}
