package history

import (
	"maps"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// shortRun is the most lines that stay unfolded: three faults and their recoveries, which many a rule counts.
	shortRun = 6
	// runGap is the quiet time that ends a run.
	runGap = time.Hour
)

// likeness is what the items of a run share.
type likeness struct {
	chip     npu.ChipID
	ofChip   bool
	what     string // a fault's code, or the text
	expected bool
}

// run gathers like items at the place of the first.
type run struct {
	Run
	like  likeness
	lines []*line // the first of them; one more than shortRun once it is folded
	lasts bool    // some occurrence was more than a notice
}

// runs holds those that may go on, by node.
type runs map[string]map[likeness]*run

// absorb reports whether the line has become part of an earlier one.
// What matters ends the runs of its chips, so that no line stands for events on both sides of it.
func (all runs) absorb(l *line) bool {
	if l.Kind.matters() {
		maps.DeleteFunc(all[l.Node], func(like likeness, _ *run) bool { return !like.ofChip || l.Concerns(like.chip) })
		return false
	}
	like, foldable := likenessOf(l.Item)
	if !foldable {
		return false
	}
	r := all[l.Node][like]
	if r == nil || l.Time.Sub(r.Last) > runGap {
		if l.Fault != nil && !l.Fault.Occurred() {
			delete(all[l.Node], like)
			return false
		}
		if all[l.Node] == nil {
			all[l.Node] = map[likeness]*run{}
		}
		r = &run{Run: Run{First: l.Time}, like: like}
		all[l.Node][like] = r
	}
	return r.add(l)
}

func likenessOf(it Item) (like likeness, foldable bool) {
	if like.what = it.Text; it.Chip != nil {
		like.chip, like.ofChip = *it.Chip, true
	}
	if it.Fault != nil {
		like.what, like.expected = it.Fault.Code, it.Fault.Expected
	}
	return like, it.Kind == KindFault || it.Kind == KindBlocked || it.Kind == KindBlindness || it.Kind == KindBurst || it.Kind == KindSwitch
}

func (r *run) add(l *line) (absorbed bool) {
	switch r.Last = l.Time; {
	case l.Fault == nil:
		r.Count++
	case !l.Fault.Occurred():
		r.Active = false
	case l.Fault.Event.Value == pb.Assertion_ASSERTION_NOTICE:
		r.Count += l.Fault.Count
	default:
		r.Count, r.Active, r.lasts = r.Count+l.Fault.Count, true, true
	}
	if len(r.lines) > shortRun {
		return true
	}
	if l.run, r.lines = r, append(r.lines, l); len(r.lines) > shortRun {
		for _, later := range r.lines[1:] {
			later.folded = true
		}
	}
	return false
}

// finish ends the run of a line that is not folded into another, and returns the line's item.
func (all runs) finish(lang words.Lang, l *line) Item {
	r, it := l.run, l.Item
	if all[l.Node][r.like] == r {
		delete(all[l.Node], r.like)
	}
	if len(r.lines) <= shortRun {
		return it
	}
	it.Run = new(r.Run)
	often := lang.F("%d times in %s", r.Count, length(lang, r.Last.Sub(r.First)))
	if it.Fault == nil {
		it.Text = lang.F("%s (%s)", it.Text, often)
		return it
	}
	it.Fault.Count, it.Text = r.Count, lang.F("fault %s came and went %s", it.Fault.Code, often)
	if r.lasts {
		it.Fault.Event = status.Of(pb.Assertion_ASSERTION_OCCUR)
		it.Text = lang.F(ending(it.Fault.code, r.Active), it.Fault.Code, often)
	}
	it.Text = it.Fault.asExpected(lang, it.Text)
	return it
}

func ending(code npu.Code, active bool) words.Msg {
	switch {
	case code == npu.CodeLinkDown && active:
		return "fault %s occurred %s, and the link ended down"
	case code == npu.CodeLinkDown:
		return "fault %s occurred %s, and the link ended up"
	case active:
		return "fault %s occurred %s, and stayed active"
	}
	return "fault %s occurred %s, and recovered"
}
