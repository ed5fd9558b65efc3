package report_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/record"
	"github.com/npuguard/npuguard/internal/model/report"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	isolated = pb.OutageCause_OUTAGE_CAUSE_ISOLATED
	fault    = pb.OutageCause_OUTAGE_CAUSE_FAULT
	check    = pb.OutageCause_OUTAGE_CAUSE_CHECK
	code     = "80E18005"
)

// hour is so many hours after a midnight.
func hour(n float64) time.Time {
	return time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(n * float64(time.Hour)))
}

// node has two chips, and feeds the real record.
type node struct {
	name     string
	fold     *record.Fold
	shelves  map[record.Place]*record.Shelf
	now      stamp.Stamp
	sequence uint64
	chips    *pb.Outages
	verdict  []*pb.Outages_Chip // the upgrader's last word
	stuck    bool               // the upgrader answers, but its words do not reach the record
}

func newNode(name string) *node {
	n := &node{
		name: name, fold: record.OpenFold(&pb.RecordHead{}), shelves: map[record.Place]*record.Shelf{},
		now: stamp.Stamp{Boot: "first", Uptime: time.Minute, Wall: hour(0)}, chips: &pb.Outages{},
	}
	n.fold.Follow("journal", 0)
	for id := range uint32(2) {
		n.chips.Chips = append(n.chips.Chips, &pb.Outages_Chip{Chip: id, Name: fmt.Sprint("c", id), Part: &pb.Part{DieId: fmt.Sprint(name, id)}})
	}
	return n.tell()
}

// add saves and opens the fold each time, as a restart of the bus would.
func (n *node) add(from role.Role, f *pb.Fact) *node {
	n.sequence++
	f.Source, f.Stamp, f.Id = string(from), n.now.Proto(), fmt.Sprint(n.sequence)
	n.fold = record.OpenFold(proto.CloneOf(n.fold.Proto()))
	n.fold.Position().Sequence = n.sequence
	for _, e := range n.fold.Apply(&pb.JournalEntry{Sequence: n.sequence, Fact: f}) {
		place := record.PlaceOf(e)
		n.shelves[place] = cmp.Or(n.shelves[place], record.OpenShelf(place, nil))
		n.shelves[place].Add(e)
	}
	return n
}

func (n *node) say(from role.Role, chips ...*pb.Outages_Chip) *node {
	if from == role.Upgrader {
		n.verdict = chips
	}
	return n.add(from, &pb.Fact{Body: &pb.Fact_Outages{Outages: proto.CloneOf(&pb.Outages{Chips: chips})}})
}

func (n *node) tell() *node { return n.say(role.Upgrader, n.chips.GetChips()...) }

// wait lets hours pass in silence.
func (n *node) wait(hours float64) *node {
	n.now = n.now.Add(hour(hours).Sub(hour(0)))
	return n
}

func (n *node) out(chip int, cause pb.OutageCause, spelling string) *node {
	n.chips.Chips[chip].Outage = &pb.Outage{Cause: cause, Spelling: spelling}
	return n.tell()
}

func (n *node) back(chip int) *node {
	n.chips.Chips[chip].Outage = nil
	return n.tell()
}

// forZero has the resetter keep both chips out for chip 0.
func (n *node) forZero(neighbour pb.OutageCause) *node {
	return n.say(role.Resetter, &pb.Outages_Chip{Outage: &pb.Outage{Cause: pb.OutageCause_OUTAGE_CAUSE_RESET}}, &pb.Outages_Chip{Chip: 1, Outage: &pb.Outage{Cause: neighbour}})
}

func (n *node) setClock(hours float64) *node {
	n.now.Wall = n.now.Wall.Add(hour(hours).Sub(hour(0)))
	return n.tell()
}

func (n *node) reboot(hoursOff float64) *node {
	n.wait(hoursOff).now.Boot, n.now.Uptime = "second", time.Minute
	return n.say(role.Upgrader)
}

func (n *node) known(s *report.Sum, live bool) report.Node {
	known := report.Node{Name: n.name, Live: live}
	for _, place := range slices.SortedFunc(maps.Keys(n.shelves), func(a, b record.Place) int { return cmp.Compare(a.String(), b.String()) }) {
		for _, e := range n.shelves[place].Proto().GetEntries() {
			if record.Matches(s.Request(), e) {
				known.Entries = append(known.Entries, e)
			}
		}
	}
	slices.SortStableFunc(known.Entries, func(a, b *pb.RecordEntry) int { return cmp.Compare(a.GetSerial(), b.GetSerial()) })
	return known
}

func sum(from, until float64, live bool, nodes ...*node) report.Report {
	s := report.NewSum(hour(from), hour(until))
	for _, n := range nodes {
		for live && !n.stuck && n.now.Wall.Before(hour(until-1)) {
			n.wait(1).say(role.Upgrader, n.verdict...)
		}
		s.Add(n.known(s, live))
	}
	return s.Report(0)
}

func brief(r report.Report) string {
	text := fmt.Sprintf("%g available, %g lost, %g lacking", r.Available, r.Lost, r.Lacking)
	for _, c := range r.Causes {
		text += fmt.Sprintf("; %s %s %g", c.Cause, c.Code, c.Hours)
	}
	if r.Returns.Count > 0 {
		text += fmt.Sprintf("; %d back within %g", r.Returns.Count, r.Returns.MaxSeconds/3600)
	}
	for _, o := range r.StillOut {
		text += fmt.Sprintf("; %s out for %g", o.Chip, o.Seconds/3600)
	}
	for _, l := range r.Lacks {
		text += fmt.Sprintf("; lacks %g-%g", l.From.Sub(hour(0)).Hours(), l.Until.Sub(hour(0)).Hours())
	}
	return text
}

func TestTimelines(t *testing.T) {
	const held, fenced = pb.OutageCause_OUTAGE_CAUSE_NEIGHBOUR_HELD, pb.OutageCause_OUTAGE_CAUSE_NEIGHBOUR_RESET
	for name, c := range map[string]struct {
		play        func(*node)
		from, until float64
		gone        bool
		want        string
	}{
		"a quiet node is available up to now": {func(*node) {}, 0, 10, false, "20 available, 0 lost, 0 lacking"},
		"time before the record is lacking":   {func(*node) {}, -2, 10, false, "20 available, 0 lost, 4 lacking; lacks -2-0"},
		"a silent node is known only as far as it was heard": {
			func(n *node) { n.wait(3).out(0, fault, code) }, 0, 10, true, "6 available, 0 lost, 14 lacking; lacks 3-10",
		},
		"a node that is gone lacks the whole period": {func(*node) {}, 50, 60, true, "0 available, 0 lost, 0 lacking; lacks 50-60"},
		"a day of silence is not believed":           {func(n *node) { n.wait(1).tell().wait(30).tell() }, 0, 32, false, "4 available, 0 lost, 60 lacking; lacks 1-31"},
		"a node that answers is not available for hours in which its record stood still": {
			func(n *node) { n.wait(1).tell().stuck = true }, 0, 10, false, "2 available, 0 lost, 18 lacking; lacks 1-10",
		},
		"a fault alone counts": {
			func(n *node) { n.wait(1).out(0, fault, code).wait(2).back(0) }, 0, 10, false, "18 available, 2 lost, 0 lacking; fault 80E18005 2; 1 back within 2",
		},
		"an isolation from long before counts for its part, and returns after all of it": {
			func(n *node) { n.out(0, isolated, code).wait(20).tell().wait(20).tell().wait(14).back(0) }, 50, 60, false,
			"16 available, 4 lost, 0 lacking; isolated 80E18005 4; 1 back within 54",
		},
		"one that outlasts the period has not returned": {
			func(n *node) { n.wait(1).out(0, isolated, "").wait(20).back(0) }, 2, 10, false, "8 available, 8 lost, 0 lacking; isolated  8; c0 out for 9",
		},
		"a neighbour is held, drops in the reset and is checked, and no hour counts twice": {
			func(n *node) {
				n.out(0, fault, code).wait(1).forZero(held).wait(2).forZero(fenced).wait(0.5).out(1, fault, "40F84E00").out(0, fault, "40F84E00")
				n.say(role.Allocator, &pb.Outages_Chip{Chip: 1, Outage: &pb.Outage{Cause: pb.OutageCause_OUTAGE_CAUSE_WITHHELD}})
				n.wait(0.5).out(0, check, "").out(1, check, "").say(role.Allocator).say(role.Resetter).wait(0.5).back(0).back(1)
			}, 0, 10, false,
			"12 available, 8 lost, 0 lacking; fault 80E18005 4; neighbour-held 80E18005 2; neighbour-reset 80E18005 1.5; check  0.5; 1 back within 4.5",
		},
		"a neighbour with a fault of its own is not sound": {
			func(n *node) { n.out(0, fault, code).out(1, fault, "A").forZero(fenced) }, 0, 1, false,
			"0 available, 2 lost, 0 lacking; fault 80E18005 1; fault A 1; c0 out for 1; c1 out for 1",
		},
		"a clock that is set forward adds no time": {
			func(n *node) { n.out(0, fault, code).wait(1).setClock(5).wait(1).back(0) }, 0, 10, false,
			"8 available, 2 lost, 10 lacking; fault 80E18005 2; 1 back within 2; lacks 1-6",
		},
		"a clock that is set back counts no hour twice": {
			func(n *node) { n.wait(2).out(0, fault, code).wait(3).setClock(-2).wait(1).back(0) }, 0, 10, false,
			"18 available, 2 lost, 0 lacking; fault 80E18005 2; 1 back within 4",
		},
		"a clock that was wrong for a moment erases nothing": {
			func(n *node) { n.wait(8).setClock(-6).wait(1).setClock(6) }, 0, 10, false, "18 available, 0 lost, 2 lacking; lacks 8-9",
		},
		"a reboot is lacking, ends a hold, and may cure": {
			func(n *node) { n.out(0, fault, code).forZero(held).wait(1).tell().reboot(2).back(0) }, 0, 10, false,
			"14 available, 2 lost, 4 lacking; fault 80E18005 1; neighbour-held 80E18005 1; 1 back within 3; lacks 1-3",
		},
		"an isolation lasts through a reboot": {
			func(n *node) { n.out(0, isolated, code).wait(1).tell().reboot(2).tell() }, 0, 10, false,
			"8 available, 10 lost, 2 lacking; isolated 80E18005 10; c0 out for 10; lacks 1-3",
		},
		"a restarted upgrader vouches for nothing until its verdict": {
			func(n *node) { n.wait(1).tell().wait(2).say(role.Upgrader) }, 0, 10, false, "2 available, 0 lost, 18 lacking; lacks 1-10",
		},
		"a gap in the journal is lacking": {
			func(n *node) { n.wait(1).tell().wait(2).fold.Reach(100); n.sequence = 100; n.tell() }, 0, 10, false, "16 available, 0 lost, 4 lacking; lacks 1-3",
		},
		"so is what an older bus has read": {
			func(n *node) { n.wait(1).tell().wait(2).fold.Proto().ReadMs++; n.tell() }, 0, 10, false, "16 available, 0 lost, 4 lacking; lacks 1-3",
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode("a")
			c.play(n)
			if got := brief(sum(c.from, c.until, !c.gone, n)); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestDaysPartAtMidnightAndPercentilesGoByRank(t *testing.T) {
	n := newNode("a")
	for hours := range 10 { // out for 1 to 10 hours, an hour apart
		n.wait(1).out(0, fault, code).wait(float64(hours + 1)).back(0)
	}
	r := sum(0, 72, true, n)
	if want := (report.Returns{Count: 10, MedianSeconds: 5 * 3600, P90Seconds: 9 * 3600, MaxSeconds: 10 * 3600}); r.Returns != want {
		t.Errorf("got %+v", r.Returns)
	}
	if d := r.Days; len(d) != 3 || d[0].Lost != 18 || d[1].Lost != 21 || d[2].ByCause["fault"] != 16 || d[2].Date != "2027-01-03" || *d[0].Availability != 30.0/48 {
		t.Errorf("got %+v", d)
	}
}

func TestAPartIsRankedWhereverItSat(t *testing.T) {
	a, b := newNode("a"), newNode("b")
	a.out(0, fault, code).forZero(pb.OutageCause_OUTAGE_CAUSE_NEIGHBOUR_HELD).wait(2).say(role.Resetter)
	a.chips.Chips[0].Part = &pb.Part{DieId: "new"}
	a.back(0)
	b.out(0, isolated, "A").wait(4.5).back(0).chips.Chips[1].Part = &pb.Part{DieId: "a0"}
	b.tell().wait(1).out(1, fault, code).wait(1).back(1)
	if got := fmt.Sprint(sum(0, 10, true, b, a).Parts); got != "[{a0  [{a c0} {b c1}] 5 2 80E18005 2 0 0} {b0  [{b c0}] 4.5 0 A 1 0 0}]" {
		t.Errorf("got %s", got)
	}
}

func TestCuresAndRelapses(t *testing.T) {
	n := newNode("a")
	reset := func(outcome pb.Outcome, codes ...uint64) {
		n.wait(1).add(role.Resetter, &pb.Fact{Body: &pb.Fact_ResetFinished{ResetFinished: &pb.ResetFinished{Info: &pb.Reset{Codes: codes}, Result: &pb.ResetResult{Outcome: outcome}}}})
	}
	reason := &pb.Reason{Code: 0xA, Level: pb.Level_LEVEL_MANUALLY_SEPARATE_NPU}
	release := func(chip uint32, withdrawn bool) {
		n.add(role.Upgrader, &pb.Fact{Body: &pb.Fact_Released{Released: &pb.Released{Chip: chip, Release: &pb.Release{Reason: reason, Withdrawn: withdrawn}}}})
	}
	escalate := func(chip uint32) {
		n.add(role.Upgrader, &pb.Fact{Body: &pb.Fact_Escalated{Escalated: &pb.Escalated{Chip: chip, Reason: reason}}})
	}
	reset(pb.Outcome_OUTCOME_FAILED, 0xA) // before the period
	reset(pb.Outcome_OUTCOME_SUCCEEDED, 0xA, 0xB)
	reset(pb.Outcome_OUTCOME_INTERRUPTED, 0xA)
	reset(pb.Outcome_OUTCOME_ABORTED, 0xA)
	reset(pb.Outcome_OUTCOME_SUCCEEDED)
	release(0, false)
	escalate(1) // another chip
	escalate(0) // the one relapse
	release(0, true)
	escalate(0)
	release(0, false)
	n.add(role.Upgrader, &pb.Fact{Body: &pb.Fact_PartChanged{PartChanged: &pb.PartChanged{}}})
	escalate(0)
	release(1, false)
	release(0, false)
	n.wait(31 * 24)
	escalate(1)
	r := sum(1.5, 40*24, true, n)
	if got := fmt.Sprint(r.Cures, r.Relapses); got != "[{A 2 1 0.5} { 1 1 1} {B 1 1 1}] [{A 4 1 0.25}]" || r.Parts[0].Resets != 3 || r.Parts[0].Relapses != 1 {
		t.Errorf("got %s and %+v", got, r.Parts)
	}
}

func TestAFloodStaysWithinItsShelfAndWhatIsDroppedIsLacking(t *testing.T) {
	n := newNode("a")
	for i := range 9000 {
		n.wait(0.001).out(0, fault, fmt.Sprintf("%016X", i+1)).wait(0.001).back(0)
	}
	for place, shelf := range n.shelves {
		if size := proto.Size(shelf.Proto()); size > record.Room(place.Kind) || slices.ContainsFunc(shelf.Proto().GetEntries(), func(e *pb.RecordEntry) bool { return proto.Size(e) > record.MaxEntryBytes }) {
			t.Errorf("%s has %d bytes, or an entry that is too large", place, size)
		}
	}
	if r := sum(0, 20, true, n); r.Lacking == 0 || len(r.Lacks) != 1 || !r.Lacks[0].From.Equal(hour(0)) || fmt.Sprintf("%.6f", r.Available+r.Lost+r.Lacking) != "40.000000" {
		t.Errorf("got %+v and %+v", r.Hours, r.Lacks)
	}
}

func TestStretchesThatRepeatOrDoNotAddUpCountForNothing(t *testing.T) {
	n := newNode("a")
	n.wait(1).out(0, fault, code).wait(2).back(0).wait(7).tell()
	s := report.NewSum(hour(0), hour(10))
	known := n.known(s, false)
	known.Entries = slices.Concat(known.Entries, known.Entries)
	for _, bad := range []*pb.Stretch{{}, {Spans: []uint32{1}, LengthsMs: []uint64{0}}, {States: []*pb.Outage{{}}, Spans: []uint32{0}, LengthsMs: []uint64{1 << 63}}} {
		known.Entries = append(known.Entries, &pb.RecordEntry{Chip: new(uint32(0)), TimeMs: hour(5).UnixMilli(), Body: &pb.RecordEntry_Stretch{Stretch: bad}})
	}
	s.Add(known)
	if got, want := brief(s.Report(0)), brief(sum(0, 10, false, n)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
