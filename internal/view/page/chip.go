package page

import (
	"net/http"
	"strconv"
	"time"

	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/status"
)

const (
	maxLines = 100 // of one chip's history
	// storiesAtOnce bounds the memory that readers can take: in a flood, each story holds some megabytes of the journal.
	storiesAtOnce = 2
)

// stories has a place for each story that is being read.
type stories chan struct{}

// story is one chip's history in words. It holds nothing that a hook printed.
type story struct {
	Lines []line   `json:"lines"` // oldest first
	Notes []string `json:"notes"` // what the lines cannot tell
}

type line struct {
	Time     time.Time    `json:"time"`
	Kind     history.Kind `json:"kind"`
	Text     string       `json:"text"`
	Expected bool         `json:"expected,omitzero"` // a fault that a reset causes
	Code     string       `json:"code,omitempty"`    // that it brings up
	Words    string       `json:"words,omitempty"`   // for that code, if the node has none
}

func (places stories) tell(w http.ResponseWriter, r *http.Request, node source) error {
	id, err := strconv.ParseUint(r.PathValue("chip"), 10, 16)
	if err != nil || npu.ChipID(id) > npu.MaxChipID {
		refuse(w, r, http.StatusBadRequest, "that is not the number of a chip")
		return nil
	}
	if !wakeup.Send(r.Context(), places, struct{}{}) {
		refuse(w, r, http.StatusServiceUnavailable, "other readers have yet to be answered")
		return nil
	}
	defer func() { <-places }()
	l := langOf(r)
	past, err := history.OfChip(r.Context(), l, node, npu.ChipID(id), time.Time{}, maxLines)
	if err != nil {
		return err
	}
	answer := story{status.List(past.Items, func(it history.Item) line { return lineOf(l, it) }), append([]string{}, past.Caveats()...)}
	if len(past.Items) == 0 {
		answer.Notes = append(answer.Notes, past.Nothing())
	}
	writeJSON(w, answer)
	return nil
}

func lineOf(l words.Lang, it history.Item) line {
	if it.Hook != nil { // its own text quotes its error
		it.Text = it.Hook.Brief(l)
	}
	return line{it.Time, it.Kind, words.Clip(it.Text, maxText), it.Fault != nil && it.Fault.Expected, it.Code(), it.Words}
}
