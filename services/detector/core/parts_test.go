package core_test

import (
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

// inquire plays the driver for a test that has put parts in the slots.
func (r *rig) inquire(chip npu.ChipID, look core.Look) {
	if r.parts == nil {
		return
	}
	q := r.Inquire(chip, look, r.now)
	if q.Part {
		r.partReads++
		r.Identified(chip, r.parts[chip].GetPart(), r.now)
	}
	if q.Wear {
		r.wearReads++
		r.Worn(chip, r.parts[chip].GetWear(), r.now)
	}
	r.Inquired(chip)
}

// withPart starts a node of one chip, and returns what is reported of its part from then on.
func withPart() (*rig, *[]*pb.PartsRead_Reading) {
	r, told := newRig(1), &[]*pb.PartsRead_Reading{}
	r.parts = map[npu.ChipID]*pb.PartsRead_Reading{0: {Part: &pb.Part{DieId: "old", Serial: "old"}, Wear: &pb.Wear{}}}
	r.reported = func(report core.Report) { *told = append(*told, report.Parts.GetReadings()...) }
	r.pass(time.Second)
	*told, r.partReads, r.wearReads = nil, 0, 0
	return r, told
}

func TestEverySignOfABootHasThePartRead(t *testing.T) {
	for name, away := range map[string]func(*rig){
		"its event":        func(r *rig) { r.Event(0, npu.CodeResetFinished, notice, major, "", r.now) },
		"off the bus":      func(r *rig) { r.answers[0] = core.Look{OffBus: true}; r.pass(pollEvery) },
		"a lost heartbeat": func(r *rig) { r.Event(0, npu.CodeDropped, occur, major, "", r.now) },
		"blindness":        func(r *rig) { r.trouble[0] = "fail"; r.pass(pollEvery) },
		"a silent cure":    func(r *rig) { r.list(0, someCode, true); r.pass(time.Minute + pollEvery) },
		"a restart":        (*rig).restart,
		"an hour":          func(r *rig) { r.now = r.now.Add(time.Hour) },
		"a reset": func(r *rig) {
			r.Resetting(&pb.Reset{Id: "a", Group: r.inventory.GetChips()})
			r.Resetting(nil)
		},
	} {
		r, told := withPart()
		away(r)
		clear(r.answers)
		clear(r.trouble)
		r.parts[0] = &pb.PartsRead_Reading{Part: &pb.Part{DieId: "new", Serial: "new"}, Wear: &pb.Wear{}}
		if r.pass(2 * pollEvery); len(*told) == 0 || (*told)[0].GetPart().GetDieId() != "new" || (*told)[len(*told)-1].GetWear() == nil {
			t.Errorf("after %s the journal has %v", name, *told)
		}
	}
}

func TestAnAnswerFromBeforeABootIsDropped(t *testing.T) {
	r, told := withPart()
	r.Event(0, npu.CodeResetFinished, notice, major, "", r.now)
	r.Inquire(0, core.Look{}, r.now)
	r.Event(0, npu.CodeResetFinished, notice, major, "", r.now)
	r.Identified(0, &pb.Part{DieId: "stale"}, r.now)
	r.Worn(0, &pb.Wear{RetiredPages: 64}, r.now)
	r.Inquired(0)
	r.flush()
	if r.pass(0); len(*told) != 1 || (*told)[0].GetPart().GetDieId() != "old" || (*told)[0].GetWear().GetRetiredPages() != 0 {
		t.Errorf("the journal has %v", *told)
	}
}

func TestQuietAndFailingChipsAreSeldomAskedAndNeverTold(t *testing.T) {
	r, told := withPart()
	if r.pass(3 * time.Hour); r.partReads != 3 || r.wearReads != 3 {
		t.Errorf("in three quiet hours the part was read %d times, and the wear %d", r.partReads, r.wearReads)
	}
	clear(r.parts)
	if r.pass(4 * time.Hour); r.partReads > 16 || r.wearReads > 16 || len(*told) > 0 {
		t.Errorf("failing, the part was read %d times and the wear %d, and the journal has %v", r.partReads, r.wearReads, *told)
	}
	r.Announce()
	if r.flush(); len(*told) != 1 || (*told)[0].GetPart().GetSerial() != "old" {
		t.Errorf("asked to say it again, it said %v", *told)
	}
}

func TestAFloodMakesFewFactsOfWearAndFewTexts(t *testing.T) {
	r, told := withPart()
	texts, tell := 0, r.reported
	r.reported = func(report core.Report) {
		tell(report)
		for _, e := range report.Faults.GetEvents() {
			texts += min(len(e.GetText()), 1)
		}
	}
	const seconds = 600
	for i := range uint32(seconds) {
		r.parts[0].Wear = &pb.Wear{SingleBit: i + 1}
		for range 20 {
			r.Event(0, someCode, notice, major, strings.Repeat("x", int(i%9)+1), r.now)
		}
		r.pass(time.Second)
	}
	r.pass(time.Minute)
	if n := len(*told); n < 10 || n > 16 || (*told)[n-1].GetWear().GetSingleBit() != seconds || texts != 10 {
		t.Errorf("ten minutes made %d texts, and the readings %v", texts, *told)
	}
	texts = 0
	for code := range npu.Code(1000) {
		r.Event(0, code+1, notice, major, "x", r.now)
	}
	if r.flush(); texts < 30 || texts > 32 {
		t.Errorf("a thousand codes at once made %d texts", texts)
	}
}

// A batch keeps only a report's events, so it would lose the part.
func TestAPartThatIsReadDuringTheStartGoesInNoBatch(t *testing.T) {
	r := newRig(2)
	r.parts = map[npu.ChipID]*pb.PartsRead_Reading{0: {Part: &pb.Part{DieId: "new", Serial: "new"}}}
	r.Listed(r.inventory, r.now)
	r.Report(r.now)
	r.look(0, false) // the other chip is slow to answer
	for _, withPart := range []bool{true, false} {
		r.Event(0, someCode, notice, major, "", r.now)
		if report := r.Report(r.now); (report.Parts != nil) != withPart || report.OnlyEvents == withPart {
			t.Errorf("with the parts %v, OnlyEvents is %v", report.Parts, report.OnlyEvents)
		}
	}
}
