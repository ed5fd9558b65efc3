package replay

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// plan is what can be replayed of one node, and what cannot.
type plan struct {
	stretches []stretch
	lacks     []Lack
}

// breach is why a node's facts do not follow on from those before them.
type breach string

const (
	wiped      breach = "its journal was replaced, as by a wipe"
	rewound    breach = "its journal lost its end"
	lost       breach = "the hub lacks some of its journal entries"
	unreadable breach = "a journal entry at the hub is damaged"
)

// piece is entries of one journal between which nothing is missing.
type piece struct {
	after breach // empty for a node's first
	marks []mark
}

// journals drops what was sent twice, and parts the rest where the node's numbering begins anew. It reuses marks.
func journals(marks []mark) (all []piece) {
	for len(marks) > 0 {
		p, kept := piece{}, marks[:1]
		if len(all) > 0 {
			p.after = rewound
			if all[len(all)-1].marks[0].store != marks[0].store {
				p.after = wiped
			}
		}
		for marks = marks[1:]; len(marks) > 0 && marks[0].store == kept[0].store; marks = marks[1:] {
			m := marks[0]
			if m.sequence > kept[len(kept)-1].sequence {
				kept = append(kept, m)
			} else if isNew(m, kept, all) {
				break
			}
		}
		p.marks = kept
		all = append(all, p)
	}
	return all
}

// isNew reports whether an entry takes a sequence that another fact had, and has not itself been met before.
func isNew(m mark, kept []mark, earlier []piece) bool {
	taken := false
	for _, p := range append(slices.Clip(earlier), piece{marks: kept}) {
		if i, found := slices.BinarySearchFunc(p.marks, m.sequence, func(k mark, sequence uint64) int { return cmp.Compare(k.sequence, sequence) }); found && p.marks[i].store == m.store {
			if p.marks[i].id == m.id {
				return false
			}
			taken = true
		}
	}
	return taken && !m.damaged
}

// unbroken parts a journal where facts are lost. A gap in the sequences need not be a loss, as a node leaves out its own repeats.
// It is one if a source's serials skip across it, or if it lies before the entry whole, where the hub has trimmed a kind.
func unbroken(journal piece, whole int) (all []piece) {
	marks := journal.marks
	holes, latest := map[int]breach{}, map[int]int{}
	var gaps []int
	for i, m := range marks {
		if i > 0 && m.sequence > marks[i-1].sequence+1 {
			if gaps = append(gaps, i); m.entry <= whole {
				holes[i] = lost
			}
		}
		if m.damaged {
			holes[i], holes[i+1] = unreadable, unreadable
		}
		if m.serial == 0 {
			continue
		}
		if before, met := latest[m.writer]; met && m.serial > marks[before].serial+1 {
			for g := len(gaps) - 1; g >= 0 && gaps[g] > before; g-- {
				holes[gaps[g]] = cmp.Or(holes[gaps[g]], lost)
			}
		}
		latest[m.writer] = i
	}
	from, after := 0, journal.after
	for i := 1; i <= len(marks); i++ {
		if holes[i] != "" || i == len(marks) {
			all = append(all, piece{after, marks[from:i]})
			from, after = i, holes[i]
		}
	}
	return all
}

// start returns the index of the checkpoint to replay from, or [noStart] for the journal's own beginning. It chooses as [findStart] does.
func (p piece) start(since time.Time) (_ int, ok bool) {
	start := noStart
	for i, m := range p.marks {
		if m.reflects != nil && *m.reflects+1 >= p.marks[0].sequence {
			early := stamp.From(m.at).Wall.Before(since)
			if early || start == noStart {
				start = i
			}
			if !early {
				break
			}
		}
	}
	if start != noStart && stamp.From(p.marks[start].at).Wall.Before(since) {
		return start, true
	}
	// An upgrader that outlived its journal has a checkpoint there before any policy.
	policy := slices.IndexFunc(p.marks, func(m mark) bool { return m.class == classPolicy })
	if p.marks[0].sequence == 1 && policy >= 0 && (start == noStart || policy < start) {
		return noStart, true
	}
	return start, start != noStart
}

// facts returns the entries that the start does not reflect.
func (p piece) facts(start int) (spans []span) {
	for i, m := range p.marks {
		// The upgrader publishes in order, so its decisions before the checkpoint's own entry are part of that state.
		reflected := start != noStart && (m.sequence <= *p.marks[start].reflects || m.class == classDecision && i < start)
		switch last := len(spans) - 1; {
		case reflected || m.class == classUnread:
		case last >= 0 && spans[last].to == m.entry:
			spans[last].to++
		default:
			spans = append(spans, span{m.entry, m.entry + 1})
		}
	}
	return spans
}

// stamps returns the first and the last that the node's own clocks made, or nil.
func (p piece) stamps() (first, last *pb.Stamp) {
	for _, m := range p.marks {
		first, last = cmp.Or(first, m.at), cmp.Or(m.at, last)
	}
	return first, last
}

func (c *copied) plan(marks []mark, since time.Time) (out plan) {
	lack := func(cause Cause, format string, args ...any) {
		out.lacks = append(out.lacks, Lack{Node: c.name, Cause: cause, Text: fmt.Sprintf(format, args...)})
	}
	var pieces []piece
	for _, journal := range journals(marks) {
		pieces = append(pieces, unbroken(journal, c.whole)...)
	}
	// Since the last stretch: the first breach, and whether any facts have been passed over.
	var broken breach
	passed := false
	for i, p := range pieces {
		first, last := p.stamps()
		if last != nil && i == len(pieces)-1 {
			last = c.end(p.marks[len(p.marks)-1], last)
		}
		if last != nil && stamp.From(last).Wall.Before(since) {
			continue
		}
		broken = cmp.Or(broken, p.after)
		if p.marks[0].damaged {
			broken = unreadable
		}
		start, ok := p.start(since)
		if p.marks[len(p.marks)-1].entry < c.whole {
			broken, ok = cmp.Or(broken, lost), false
		}
		if !ok || last == nil {
			passed = true
			continue
		}
		st := stretch{node: c.name, track: &c.track, start: noStart, facts: p.facts(start), from: stamp.From(first).Wall, end: last}
		if start != noStart {
			st.start, st.from = p.marks[start].entry, stamp.From(p.marks[start].at).Wall
		}
		switch before := pick.Last(out.stretches, 1); {
		case len(before) > 0:
			lack(broken.cause(), "from %s to %s: %s", term.Dated(before[0].to()), term.Dated(st.from), broken)
		case st.from.Before(since):
		case broken != "":
			lack(broken.cause(), "before %s: %s", term.Dated(st.from), broken)
		case start != noStart && !since.IsZero():
			lack(Partial, "before %s: the hub has no earlier checkpoint to start from", term.Dated(st.from))
		}
		out.stretches, broken, passed = append(out.stretches, st), "", false
	}
	switch last := pick.Last(out.stretches, 1); {
	case len(last) == 0 && broken == unreadable:
		lack(Damaged, "%s, and there is no checkpoint after it", broken)
	case len(last) == 0 && passed:
		lack(Missing, "%v", ErrNoStart)
	case len(last) == 0 && len(marks) == 0 && c.presence == nil:
		lack(Missing, "the hub has never heard of it")
	case len(last) == 0:
		lack(Missing, "the hub has no journal entries of it in this time")
	case passed:
		lack(broken.cause(), "after %s: %s, and there is no checkpoint since", term.Dated(last[0].to()), broken)
	default:
		if text := c.tail(pick.Last(pieces[len(pieces)-1].marks, 1)[0], last[0].to()); text != "" {
			lack(Partial, "%s", text)
		}
	}
	return out
}

func (b breach) cause() Cause {
	if b == unreadable {
		return Damaged
	}
	return Partial
}
