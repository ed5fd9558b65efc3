package term

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
)

// Local writes t in the local zone, always 15 characters wide.
func Local(t time.Time) string { return t.Local().Format("Jan 02 15:04:05") }

// Dated writes t with its year and zone, for a heading.
func Dated(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// When is [Local] and [words.Relative] together.
func When(t, now time.Time) string { return Local(t) + " (" + words.Relative(t, now) + ")" }
