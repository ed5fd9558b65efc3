package history

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// PartEvent is a change of the part in a slot, or news of that part.
type PartEvent struct {
	// Event is "changed", "record_came", "followed" (a fault followed the card), "stayed" (it stayed with the slot) or "worn".
	Event  string       `json:"event"`
	Before *status.Part `json:"before,omitempty"` // of a change
	From   string       `json:"from,omitempty"`   // in words, the slot whose record came with the part
	Code   string       `json:"code,omitempty"`
}

func partChanged(l words.Lang, it Item, c *pb.PartChanged) Item {
	it.Kind, it.Chip, it.Text, it.Part = KindPart, chip(c.GetChip()), l.PartChanged(c), status.PartFrom(l, c.GetAfter(), nil)
	it.PartEvent = &PartEvent{Event: "changed", Before: status.PartFrom(l, c.GetBefore(), nil)}
	return it
}

func partNews(l words.Lang, it Item, n *pb.PartNews) Item {
	it.Kind, it.Chip, it.Text, it.Part = KindPart, chip(n.GetChip()), l.PartNews(n), status.PartFrom(l, n.GetPart(), nil)
	it.PartEvent = &PartEvent{Event: strings.ToLower(strings.TrimPrefix(n.GetKind().String(), "KIND_")), From: l.Slot(n.GetFromChip(), n.GetFromNode()), Code: n.GetSpelling()}
	return it
}

// ofPart names the part in an escalation. One that came with its part was not made here.
func ofPart(l words.Lang, it Item, e *pb.Escalated) Item {
	if it.Part, it.Brought = status.PartFrom(l, e.GetPart(), nil), e.GetBrought(); it.Brought {
		it.Text = l.F("at %s, by the record that came with the part: %s", it.Escalation.Level, it.Escalation.Text)
	}
	it.Text = l.WithPart(it.Text, e.GetPart())
	return it
}

// changePart closes the account of the part that has left the slot, and opens one for the next.
// A daily count that began after the change has been taken before it, and is moved.
func (t *tally) changePart(at place, it Item) {
	old, next := t.chips[at], &Offender{Node: at.node, Chip: at.chip}
	old.Part, old.Left, next.predecessor = it.PartEvent.Before, it.Time, old
	for _, daily := range old.lastDay {
		if daily.First.After(it.Time) && old.index(daily.Code) >= 0 {
			old.takeBack(daily.Code, daily.Count)
			next.noteDaily(daily)
			next.occurred(daily)
		}
	}
	t.chips[at] = next
	maps.DeleteFunc(t.singly, func(day chipDay, _ uint64) bool { return day.place == at })
}

// noteDaily keeps the counts of the latest day.
func (o *Offender) noteDaily(daily CodeCount) {
	day := daily.First.Truncate(24 * time.Hour)
	o.lastDay = append(slices.DeleteFunc(o.lastDay, func(c CodeCount) bool { return c.First.Before(day) }), daily)
}

// holderAt returns the account of the part that was in the slot at that time.
func (o *Offender) holderAt(when time.Time) *Offender {
	for o.predecessor != nil && when.Before(o.predecessor.Left) {
		o = o.predecessor
	}
	return o
}
