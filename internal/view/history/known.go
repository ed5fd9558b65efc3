package history

import (
	"context"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Known says how far back a history can speak.
type Known struct {
	Since time.Time `json:"since,omitzero"` // nothing is known of the time before; zero if nothing is known at all
	// Detail is set if part of the period has only what the record keeps, and says why.
	Detail      Lack      `json:"detail,omitempty"`
	DetailSince time.Time `json:"detailSince,omitzero"` // when that part ends; zero if it is all of the period
	NoRecord    bool      `json:"noRecord,omitzero"`    // the bus or the hub keeps none, so all is from the journal
	Unrecorded  []string  `json:"unrecorded,omitempty"` // in a fleet that has a record, the nodes that send none
	Gaps        []Gap     `json:"gaps,omitempty"`
}

// Gap is a time of which the record itself may lack something.
type Gap struct {
	Node  string                     `json:"node,omitempty"` // only in a fleet's history; empty if it is of every node
	Of    status.Enum[pb.RecordKind] `json:"of,omitzero"`    // unspecified for anything
	From  time.Time                  `json:"from,omitzero"`  // zero if it is all the time before
	Until time.Time                  `json:"until"`
}

// maxGaps is the most gaps, or nodes with no record, that are told in words.
const maxGaps = 4

// Lack is why single events are missing.
type Lack string

// The lacks.
const (
	Expired Lack = "expired" // the journal no longer has them
	Unread  Lack = "unread"  // it has some, and a reading with no limit shows them
)

func (m *merge) known(ctx context.Context) (Known, error) {
	r, d, since := m.record, m.detail, m.record.query.Since
	k := Known{Since: d.oldest, NoRecord: r.first == nil || r.begins().IsZero() && !d.oldest.IsZero()}
	if begins := r.begins(); !begins.IsZero() && (d.oldest.IsZero() || begins.Before(d.oldest)) {
		if k.Since = begins; d.oldest.IsZero() || since.Before(d.oldest) {
			k.Detail, k.DetailSince = Expired, d.oldest
		}
	}
	// A hub drops a node's faults before its other facts. The oldest days tell.
	for _, e := range r.first.GetEntries() {
		items, until, err := m.dailies(ctx, e)
		if err != nil {
			return k, err
		}
		if len(items) > 0 {
			k.Detail, k.DetailSince = Expired, later(k.DetailSince, until)
		}
	}
	if d.cut {
		k.Detail, k.DetailSince = Unread, d.begins
		if !k.NoRecord && !r.covers(later(since, d.oldest)) {
			k.Gaps = append(k.Gaps, Gap{Until: d.begins})
		}
	}
	for _, loss := range r.first.GetLosses() {
		gap := Gap{Of: status.Of(loss.GetKind()), From: stamp.Millis(loss.GetFromMs()), Until: stamp.Millis(loss.GetUntilMs())}
		if r.source.Node() == "" {
			gap.Node = loss.GetNode()
		}
		// What the record dropped for room, the journal may still have.
		inDetail := loss.GetKind() != pb.RecordKind_RECORD_KIND_UNSPECIFIED && k.Detail == ""
		if gap.Until.After(since) && !inDetail && loss.GetKind() != pb.RecordKind_RECORD_KIND_STRETCH { // a history shows none
			k.Gaps = append(k.Gaps, gap)
		}
	}
	var err error
	if !k.NoRecord {
		k.Unrecorded, err = r.lacking(ctx)
	}
	return k, err
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Caveats says in sentences what the history cannot tell of its period.
func (h History) Caveats() (sentences []string) {
	k, l := h.Known, h.lang
	say := func(format words.Msg, args ...any) { sentences = append(sentences, l.F(format, args...)) }
	if k.NoRecord {
		say("There is no long-term record here, so this is only what the journal has. Upgrade the node's bus; at a hub, also run this release's %q.", "npuguard hub init")
	}
	switch {
	case k.Since.IsZero():
		return append(sentences, l.T("Nothing is known of this period."))
	case k.Since.After(h.Since):
		say("Nothing is known of the time before %s.", term.Dated(k.Since))
	}
	if len(k.Unrecorded) > 0 {
		names := l.List(k.Unrecorded[:min(len(k.Unrecorded), maxGaps)])
		if more := len(k.Unrecorded) - maxGaps; more > 0 {
			names = l.N(more, "%s and %d more node", "%s and %d more nodes", names, more)
		}
		say("The hub has no long-term record of %s, only what is left in its journal. Upgrade the bus there.", names)
	}
	when := l.T("For this period")
	if !k.DetailSince.IsZero() {
		when = l.F("Before %s", term.Dated(k.DetailSince))
	}
	const readAll = "npuguard history --limit 0"
	switch {
	case k.Detail == Expired:
		say("%s only escalations, releases, resets, commands and daily counts of faults are left.", when)
	case k.Detail == Unread && k.NoRecord:
		say("%s nothing was read; %q reads it all.", when, readAll)
	case k.Detail == Unread:
		say("%s only escalations, releases, resets, commands and daily counts of faults are shown; %q reads all the events that are left.", when, readAll)
	}
	for _, gap := range k.Gaps[:min(len(k.Gaps), maxGaps)] {
		sentences = append(sentences, gap.sentence(l))
	}
	if more := len(k.Gaps) - maxGaps; more > 0 {
		sentences = append(sentences, l.N(more, "The record has %d more gap; %q lists all.", "The record has %d more gaps; %q lists all.", more, "npuguard history --json"))
	}
	return sentences
}

func (g Gap) sentence(l words.Lang) string {
	what := l.T("things")
	if g.Of.Value == pb.RecordKind_RECORD_KIND_DAY {
		what = l.T("daily counts")
	} else if g.Of.Value != pb.RecordKind_RECORD_KIND_UNSPECIFIED {
		what = l.F("%ss", l.Enum(g.Of.Value, "RECORD_KIND_"))
	}
	if g.Node != "" {
		what = l.F("%s of %s", what, g.Node)
	}
	if g.From.IsZero() {
		return l.F("The record may lack %s from before %s.", what, term.Dated(g.Until))
	}
	return l.F("The record may lack %s from %s to %s.", what, term.Dated(g.From), term.Dated(g.Until))
}

// Nothing is the sentence for a history with no items. It does not say that nothing happened, as npuguard may not have seen or kept it.
func (h History) Nothing() string {
	// The record does not keep these, so the part of the journal that was not read may have some.
	if h.Known.Detail == Unread && slices.ContainsFunc(h.Kinds, func(k Kind) bool { return !k.recorded() && k != KindFault }) {
		return h.lang.T("Nothing of that kind is in the part that was read.")
	}
	if len(h.Kinds) > 0 {
		return h.lang.T("Nothing of that kind is on record.")
	}
	return h.lang.T("Nothing is on record.")
}
