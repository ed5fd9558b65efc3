package words

import (
	"fmt"
	"strings"
)

// Msg is an English text or format that the catalogue translates. Only constants become one,
// so a test can list them all, and what a user wrote is never looked up.
type Msg string

// Lang writes for a reader of one language. Its zero value writes English.
type Lang struct {
	Tag string // such as "zh"; empty for English
	// Catalogue has the translations. One that it lacks is written in English.
	Catalogue map[Msg]string
	// Forms are those of the messages that services save: see [Lang.Saved].
	Forms []Form
}

// T translates a text.
func (l Lang) T(m Msg) string {
	if text, found := l.Catalogue[m]; found {
		return text
	}
	return string(m)
}

// F translates a format, and fills it in. A translation reorders the arguments with %[2]s.
func (l Lang) F(format Msg, args ...any) string { return fmt.Sprintf(l.T(format), args...) }

// N is [Lang.F] with the format that suits the count.
func (l Lang) N(count int, one, other Msg, args ...any) string {
	if count == 1 {
		return l.F(one, args...)
	}
	return l.F(other, args...)
}

// Enum is [Enum] in the reader's language. The catalogue has each value under its name in the schema.
func (l Lang) Enum(value fmt.Stringer, prefix string) string {
	if text, found := l.Catalogue[Msg(value.String())]; found {
		return text
	}
	return Enum(value, prefix)
}

// List joins the items with commas.
func (l Lang) List(items []string) string { return strings.Join(items, l.T(", ")) }

// Because puts a cause, if there is one, after a text.
func (l Lang) Because(text, cause string) string {
	if cause == "" {
		return text
	}
	return l.F("%s: %s", text, cause)
}

// Clauses joins clauses with semicolons.
func (l Lang) Clauses(clauses ...string) string { return strings.Join(clauses, l.T("; ")) }
