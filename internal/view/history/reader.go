package history

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/excuse"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxEpisodes bounds the faults of one node whose beginning is remembered. The recovery of a further one tells no length.
const maxEpisodes = 1024

// Reader is [Items] for one node's entries in their order. So it can tell how long a fault lasted, and which faults
// a reset or a maintenance explains, by the upgrader's own rule. The zero value is ready.
type Reader struct {
	Lang words.Lang // of the items' texts

	judge excuse.Judge
	open  map[chipCode]episode
}

type chipCode struct {
	chip npu.ChipID
	code npu.Code
}

// episode is a fault that has occurred and not recovered.
type episode struct {
	began   time.Time
	excused excuse.Cause
}

// Items returns what the next entry says.
func (r *Reader) Items(e *pb.JournalEntry) []Item {
	items := itemsIn(r.Lang, e)
	for i, excused := range r.judge.Apply(e.GetFact()) { // one for each event, as the items are
		if it := &items[i]; it.Fault.Occurred() {
			r.occurred(it, excused)
		} else {
			r.recovered(it)
		}
	}
	return items
}

func (r *Reader) occurred(it *Item, excused excuse.Cause) {
	f, key := it.Fault, chipCode{*it.Chip, it.Fault.code}
	f.excuse(excused)
	it.Text = f.asExpected(r.Lang, it.Text)
	if _, active := r.open[key]; active || f.Event.Value == pb.Assertion_ASSERTION_NOTICE || len(r.open) == maxEpisodes {
		return
	}
	if r.open == nil {
		r.open = map[chipCode]episode{}
	}
	r.open[key] = episode{it.Time, excused}
}

func (r *Reader) recovered(it *Item) {
	key := chipCode{*it.Chip, it.Fault.code}
	was, known := r.open[key]
	if !known {
		return
	}
	delete(r.open, key)
	it.Fault.Began = was.began
	it.Fault.excuse(was.excused)
	it.Text = it.Fault.asExpected(r.Lang, r.Lang.F("%s after %s", it.Text, length(r.Lang, it.Time.Sub(was.began))))
}

func (f *Fault) excuse(cause excuse.Cause) {
	f.Expected, f.InMaintenance = cause != excuse.None, cause == excuse.ByMaintenance
}

// asExpected adds to the words for a fault why it does not count.
func (f *Fault) asExpected(l words.Lang, text string) string {
	switch {
	case f.InMaintenance && f.Occurred():
		return l.F("%s, in maintenance and not counted", text)
	case f.Expected && !f.InMaintenance:
		return l.F("%s, as expected in a reset", text)
	}
	return text
}

// length words the time between two stamps, which a step of the wall clock may have put out of order.
func length(l words.Lang, d time.Duration) string {
	if d < time.Second {
		return l.T("less than 1s")
	}
	return l.Span(d)
}
