package history

import (
	"time"

	"github.com/npuguard/npuguard/internal/view/term"
)

// Known says how far back a history can speak.
type Known struct {
	Since time.Time `json:"since,omitzero"` // nothing is known of the time before; zero if nothing is known at all
	// Detail is set if part of the period has only what the record keeps, and says why.
	Detail      Lack      `json:"detail,omitempty"`
	DetailSince time.Time `json:"detailSince,omitzero"` // when that part ends; zero if it is all of the period
	NoRecord    bool      `json:"noRecord,omitzero"`    // the bus or the hub keeps none, so all is from the journal
}

// Lack is why single events are missing.
type Lack string

// The lacks.
const (
	Expired Lack = "expired" // the journal no longer has them
	Unread  Lack = "unread"  // it has some, and a reading with no limit shows them
)

// Caveats says in sentences what the history cannot tell of its period.
func (h History) Caveats() (sentences []string) {
	k := h.Known
	if k.NoRecord {
		sentences = append(sentences, "There is no long-term record here, so this is only what the journal has. An upgrade of the bus or the hub begins one.")
	}
	switch {
	case k.Since.IsZero():
		return append(sentences, "Nothing is known of this period.")
	case k.Since.After(h.Since):
		sentences = append(sentences, "Nothing is known of the time before "+term.Dated(k.Since)+".")
	}
	when := "For this period"
	if !k.DetailSince.IsZero() {
		when = "Before " + term.Dated(k.DetailSince)
	}
	switch {
	case k.Detail == Expired:
		sentences = append(sentences, when+" only escalations, releases, resets, commands and daily counts of faults are left.")
	case k.Detail == Unread && k.NoRecord:
		sentences = append(sentences, when+" nothing was read; \"npuguard history --limit 0\" reads it all.")
	case k.Detail == Unread:
		sentences = append(sentences, when+" only escalations, releases, resets, commands and daily counts of faults are shown;"+
			" \"npuguard history --limit 0\" reads all the events that are left.")
	}
	return sentences
}

// Nothing is the sentence for a history with no items. It claims no more than is known.
func (h History) Nothing() string {
	what := "Nothing"
	if len(h.Kinds) > 0 {
		what = "Nothing of that kind"
	}
	switch k := h.Known; {
	case k.Since.IsZero(), k.Detail != "":
		return what + " is on record."
	case k.Since.After(h.Since):
		return what + " is on record since " + term.Dated(k.Since) + "."
	}
	return what + " happened."
}
