package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/view/history"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// MaxDifferences is how many differences a report lists. Its tallies count all.
const MaxDifferences = 10_000

// Report says what another policy would have changed. Its JSON form is public.
type Report struct {
	Node   string    `json:"node"`
	From   time.Time `json:"from,omitzero"`
	To     time.Time `json:"to,omitzero"`
	Events uint64    `json:"events"`
	// Same says that no decision and no chip's time out of service differs.
	Same bool `json:"same"`
	// Exact says that the recorded policies gave the recorded decisions again, of which there were Confirmed.
	Exact     bool `json:"exact"`
	Confirmed int  `json:"confirmed"`
	// PolicyChanges counts the changes of policy in the recording. No one policy then gives all that happened.
	PolicyChanges int `json:"policyChanges"`
	// Synthesised counts the readings that were made up for deadlines that the recorded run did not have.
	Synthesised int          `json:"synthesisedReadings"`
	Recorded    Tally        `json:"recorded"`
	Replayed    Tally        `json:"replayed"`
	Chips       []ChipReport `json:"chips"` // those that differ
	Differences []Difference `json:"differences"`
	Omitted     int          `json:"omitted"` // later differences that are not listed
	// AssumedPasses counts the checks that only the replay wanted, each of which is taken to pass at once.
	AssumedPasses int `json:"assumedPasses,omitzero"`
	// PutDown counts the faults that the replay put down to jobs, and JobErrors says to which.
	PutDown   uint64      `json:"putDownToJobs,omitzero"`
	JobErrors []*JobError `json:"jobErrors,omitempty"`

	// For a sum: every chip in order, the tallies by code, and whether a fact was of a kind that this version does not know.
	all     []ChipReport
	codes   map[npu.Code]Change
	unknown bool
}

// Tally is what one policy did.
type Tally struct {
	Isolations  int     `json:"isolations"`  // reasons at ManuallySeparateNPU
	Escalations int     `json:"escalations"` // reasons at other levels
	Releases    int     `json:"releases"`
	ChipHours   float64 `json:"chipHours"` // out of service, for whatever cause
}

func (t *Tally) add(other Tally) {
	*t = Tally{t.Isolations + other.Isolations, t.Escalations + other.Escalations, t.Releases + other.Releases, t.ChipHours + other.ChipHours}
}

// ChipReport is the tallies of one chip.
type ChipReport struct {
	Chip     npu.ChipID `json:"chip"`
	Name     string     `json:"name"`
	Recorded Tally      `json:"recorded"`
	Replayed Tally      `json:"replayed"`
}

// Side is the run in which alone a decision was made.
type Side string

// The sides.
const (
	OnlyRecorded Side = "recorded"
	OnlyReplayed Side = "replayed"
)

// Difference is a decision of one run that the other did not make at that time.
type Difference struct {
	Only  Side         `json:"only"`
	Time  time.Time    `json:"time"`
	Chip  npu.ChipID   `json:"chip"`
	Kind  history.Kind `json:"kind"` // "escalation" or "release"
	Level string       `json:"level"`
	Code  string       `json:"code,omitempty"`
	Text  string       `json:"text"`
}

// gist is what must be equal for two decisions to count as one.
type gist struct {
	chip    uint32
	release pb.ReleaseKind
	kind    pb.ReasonKind
	level   pb.Level
	code    uint64
}

func gistOf(f *pb.Fact) gist {
	reason := cmp.Or(f.GetEscalated().GetReason(), f.GetReleased().GetRelease().GetReason())
	return gist{
		chip: max(f.GetEscalated().GetChip(), f.GetReleased().GetChip()), release: f.GetReleased().GetRelease().GetKind(),
		kind: reason.GetKind(), level: reason.GetLevel(), code: reason.GetCode(),
	}
}

// compare takes what the two cores decided on one input.
func (r *run) compare(recorded, replayed []*pb.Fact) {
	for _, f := range replayed {
		r.noteBurst(f.GetBurst())
	}
	ofReason := func(f *pb.Fact) bool { return f.GetEscalated() != nil || f.GetReleased() != nil }
	recorded, replayed = pick.All(recorded, ofReason), pick.All(replayed, ofReason)
	r.tally(OnlyRecorded, recorded, replayed)
	r.tally(OnlyReplayed, replayed, recorded)
}

func (r *run) tally(side Side, decided, other []*pb.Fact) {
	for _, f := range decided {
		g := gistOf(f)
		c := r.chip(g.chip)
		one, kind := Tally{Escalations: 1}, history.KindEscalation
		switch {
		case f.GetReleased() != nil:
			one, kind = Tally{Releases: 1}, history.KindRelease
		case g.level == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU:
			one = Tally{Isolations: 1}
		}
		change := Change{Recorded: one}
		if side == OnlyReplayed {
			change = Change{Replayed: one}
		}
		c.Recorded.add(change.Recorded)
		c.Replayed.add(change.Replayed)
		addCodes(r.report.codes, map[npu.Code]Change{npu.Code(g.code): change})
		if slices.ContainsFunc(other, func(o *pb.Fact) bool { return gistOf(o) == g }) {
			continue
		}
		if c.differs = true; len(r.report.Differences) == MaxDifferences {
			r.report.Omitted++
			continue
		}
		r.report.Differences = append(r.report.Differences, Difference{
			Only: side, Time: r.wall(), Chip: c.Chip, Kind: kind, Level: g.level.Label(), Text: history.Items(&pb.JournalEntry{Fact: f})[0].Text,
			Code: cmp.Or(f.GetEscalated().GetReason(), f.GetReleased().GetRelease().GetReason()).GetSpelling(),
		})
	}
}
