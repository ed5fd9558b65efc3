package page

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/occasion"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Each list has a bound of its own, so that a flood of faults pushes out no isolation, no reset and no other chip.
const (
	maxLanes     = 64
	maxFaults    = 200 // of one chip
	maxDecisions = 50  // of one chip
	maxNotes     = 20  // of one chip
	maxTurns     = 200
	maxResets    = 20
	maxTries     = 20
	maxHooks     = 64  // of one reset or try
	maxText      = 400 // bytes
)

// timeline is the newest of a node's history, as the page draws it.
type timeline struct {
	Lanes   map[npu.ChipID]*lane `json:"lanes"`
	Resets  []*reset             `json:"resets"` // oldest first, like all lists here
	Tries   []*try               `json:"tries,omitempty"`
	Turns   []turn               `json:"turns,omitempty"`
	Partial bool                 `json:"partial"`        // the newest entries have yet to be read
	Since   time.Time            `json:"since,omitzero"` // it knows nothing of what was before; zero while the journal is empty
	// TurnsCut says that older turns were dropped.
	TurnsCut bool `json:"turnsCut,omitzero"`
	// Words has those of the codes that npuguard itself raises. The node has the others.
	Words map[string]string `json:"words,omitempty"`

	reader history.Reader
}

type lane struct {
	Faults    []event `json:"faults,omitempty"`
	Decisions []event `json:"decisions,omitempty"` // escalations, releases and changes of part
	Notes     []event `json:"notes,omitempty"`     // all else, such as faults put down to a job, and isolations held back
	Cut       bool    `json:"cut"`                 // older events were dropped
}

// turn is a step of a drain, a maintenance or a reboot. Each concerns many chips, and is kept once.
type turn struct {
	Time  time.Time                      `json:"time"`
	Kind  history.Kind                   `json:"kind"`
	Chips []npu.ChipID                   `json:"chips,omitempty"` // none stands for all
	Text  string                         `json:"text"`
	Step  status.Enum[pb.DrainStep_Kind] `json:"step,omitzero"`
	Until time.Time                      `json:"until,omitzero"` // of a maintenance that begins
}

type event struct {
	Time  time.Time                 `json:"time"`
	Kind  history.Kind              `json:"kind"`
	Event status.Enum[pb.Assertion] `json:"event,omitzero"` // of a fault
	Text  string                    `json:"text"`
	Code  string                    `json:"code,omitempty"`
	Level status.Level              `json:"level,omitzero"`
	Rule  status.ReasonKind         `json:"rule,omitempty"`
	Since time.Time                 `json:"since,omitzero"` // for a release, when its reason was last raised
}

type reset struct {
	status.Reset
	Started time.Time `json:"started"` // always there, as it has started
	Hooks   []hook    `json:"hooks"`
}

// hook holds neither output nor error, which may quote a secret, only the journal entry from which to fetch them.
type hook struct {
	history.Hook
	Awaited  bool   `json:"awaited"` // a step of its reset waits for it
	OutputAt uint64 `json:"outputAt,omitzero"`
}

func newTimeline(l words.Lang) *timeline {
	return &timeline{Lanes: map[npu.ChipID]*lane{}, Resets: []*reset{}, Words: map[string]string{}, reader: history.Reader{Lang: l}}
}

func (t *timeline) add(e *pb.JournalEntry) {
	for _, it := range t.reader.Items(e) {
		switch {
		case it.Reset != nil:
			r := t.reset(it.Reset.ID)
			if r == nil {
				r = &reset{Hooks: []hook{}}
				t.addReset(r)
			}
			r.Reset, r.Started = it.Reset.Reset, it.Reset.Started
		case it.Hook != nil:
			t.addHook(it)
		case it.Check != nil:
			t.addCheck(it)
		case it.Fault != nil && !it.Fault.Expected, it.Escalation != nil, it.Release != nil: // a reset's own bar stands for its drops
			t.addToLane(it)
		case it.Burst != nil, it.PartEvent != nil, it.Kind == history.KindBrake && it.Chip != nil:
			t.addToLane(it)
		case it.Drain != nil, it.Maintenance != nil, it.Kind == history.KindReboot:
			t.addTurn(it)
		}
	}
}

func (t *timeline) addHook(it history.Item) {
	h := hook{Hook: *it.Hook}
	if h.Output != "" || h.Error != "" {
		h.OutputAt = it.Sequence
	}
	h.Output, h.Error = "", ""
	if r := t.reset(h.ResetID); r != nil && len(r.Hooks) < maxHooks {
		h.Awaited = !occasion.Hooks().Get(it.Hook.Hook.Value).After
		r.Hooks = append(r.Hooks, h)
	} else if k := pick.First(t.Tries, func(k *try) bool { return k.ID == h.OccasionID }); k != nil && len(k.Hooks) < maxHooks {
		k.Hooks = append(k.Hooks, h)
	}
}

func (t *timeline) addTurn(it history.Item) {
	u := turn{Time: it.Time, Kind: it.Kind, Chips: it.Chips, Text: words.Clip(it.Text, maxText)}
	if it.Drain != nil {
		u.Chips, u.Step = it.Drain.Group, it.Drain.Step
	} else if it.Chip != nil {
		u.Chips = []npu.ChipID{*it.Chip}
	}
	if m := it.Maintenance; m != nil && !m.Ended {
		u.Until = m.Until
	}
	var cut bool
	t.Turns, cut = keepNewest(t.Turns, u, maxTurns)
	t.TurnsCut = t.TurnsCut || cut
}

func (t *timeline) addReset(r *reset) {
	if len(t.Resets) == maxResets {
		for _, chip := range t.Resets[0].Group {
			t.lane(chip).Cut = true
		}
	}
	t.Resets, _ = keepNewest(t.Resets, r, maxResets)
}

// lane returns the chip's; past [maxLanes], one that is not kept.
func (t *timeline) lane(chip npu.ChipID) *lane {
	l := t.Lanes[chip]
	if l == nil {
		if l = new(lane); len(t.Lanes) < maxLanes {
			t.Lanes[chip] = l
		}
	}
	return l
}

func (t *timeline) addToLane(it history.Item) {
	l := t.lane(*it.Chip)
	e := event{Time: it.Time, Kind: it.Kind, Text: words.Clip(it.Text, maxText)}
	list, limit := &l.Decisions, maxDecisions
	switch {
	case it.Fault != nil:
		e.Event, e.Code = it.Fault.Event, it.Fault.Code
		list, limit = &l.Faults, maxFaults
	case it.Escalation != nil:
		e.Code, e.Level, e.Rule = it.Escalation.Code, it.Escalation.Level, it.Escalation.Kind
	case it.Release != nil:
		r := it.Release.Reason
		e.Code, e.Level, e.Rule, e.Since = r.Code, r.Level, r.Kind, r.Time
	case it.PartEvent != nil && it.PartEvent.Before != nil: // a change
	default:
		list, limit = &l.Notes, maxNotes
	}
	if title := (&status.Node{Lang: t.reader.Lang}).Title(e.Code, ""); title != "" {
		t.Words[e.Code] = title
	}
	var cut bool
	*list, cut = keepNewest(*list, e, limit)
	l.Cut = l.Cut || cut
}

func (t *timeline) reset(id string) *reset {
	return pick.First(t.Resets, func(r *reset) bool { return r.ID == id })
}

func keepNewest[T any](list []T, newest T, limit int) (kept []T, cut bool) {
	if cut = len(list) == limit; cut {
		list = list[1:]
	}
	return append(list, newest), cut
}
