package words

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	maxDepth   = 24 // bounds the work on a text that is built to nest
	fewLetters = 8
)

// Save writes a sentence that a service saves or sends. It is English, as logs, Events and JSON show it.
// Its translation belongs in saved.po, so that [Lang.Saved] knows it again. Use %v for an argument that is itself
// such a sentence, a [Duration] or [Chips], and %s for a name or for what somebody else wrote.
// Such sentences may be joined with commas or semicolons, and be given to [Because]. A constant is string(Msg("…")).
func Save(format Msg, args ...any) string { return Lang{}.F(format, args...) }

// Form is a format of [Save], cut at its verbs.
type Form struct {
	format Msg
	fixed  []string // one more than verbs
	verbs  []string
	// proof is the argument that must itself be known, as the form has too few words to tell it from a stranger's text; -1 if none.
	proof int
}

// Forms prepares the formats for [Lang.Saved].
func Forms(formats []Msg) (forms []Form) {
	verb := regexp.MustCompile(`%[.0-9]*[a-z]`)
	for _, m := range formats {
		f := Form{m, verb.Split(string(m), -1), verb.FindAllString(string(m), -1), -1}
		if len(strings.Join(f.fixed, "")) < fewLetters {
			f.proof = slices.Index(f.verbs, "%v")
		}
		forms = append(forms, f)
	}
	return forms
}

// Saved translates what [Save] wrote. One typed cause has many sentences, and the schemas have no fields for their
// arguments, so it reads those back from the text. Any other text, such as a driver's or an older service's, stays as it is.
func (l Lang) Saved(text string) string { return l.saved(text, maxDepth) }

func (l Lang) saved(text string, depth int) string {
	if len(l.Forms) == 0 || text == "" || depth == 0 {
		return text
	}
	// What follows a colon may be a person's words, in which nothing is looked for unless a form says so.
	head, cause, caused := strings.Cut(text, ": ")
	for at := range len(head) - 1 {
		if mark := head[at : at+2]; (mark == "; " || mark == ", " && l.knows(text[at+2:])) && l.knows(text[:at]) {
			return l.Clauses(l.saved(text[:at], depth-1), l.saved(text[at+2:], depth-1))
		}
	}
	form, values := l.fit(text)
	switch {
	case caused && !strings.Contains(string(form.format), ": ") && l.knows(head):
		return l.Because(l.saved(head, depth-1), cause)
	case caused && form.format == "" && !strings.Contains(head, " ") && l.knows(cause): // after a pod's name
		return l.Because(head, l.saved(cause, depth-1))
	case form.format == "":
		return l.value(text)
	}
	args := make([]any, len(values))
	for i, value := range values {
		if form.verbs[i] == "%v" {
			value = l.saved(value, depth-1)
		}
		args[i] = verbatim(value)
	}
	return l.F(form.format, args...)
}

// value translates what [Duration] or [Chips] wrote.
func (l Lang) value(text string) string {
	if noun, ids, _ := strings.Cut(text, " "); (noun == "chip" || noun == "chips") && ids != "" && strings.Trim(ids, "0123456789-, ") == "" {
		return l.F("chips %s", l.List(strings.Split(ids, ", ")))
	}
	if d, err := time.ParseDuration(strings.ReplaceAll(text, " ", "")); err == nil && Duration(d) == text {
		return l.Duration(d)
	}
	return text
}

func (l Lang) knows(text string) bool {
	form, _ := l.fit(text)
	return form.format != ""
}

// fit returns the zero form if none makes the text.
func (l Lang) fit(text string) (best Form, values []string) {
	for _, f := range l.Forms {
		found, fits := f.read(text)
		if fits && (f.proof < 0 || l.knowsOutright(found[f.proof])) && (best.format == "" || f.beats(found, best, values)) {
			best, values = f, found
		}
	}
	return best, values
}

func (l Lang) knowsOutright(text string) bool {
	return slices.ContainsFunc(l.Forms, func(f Form) bool {
		_, fits := f.read(text)
		return fits && f.proof < 0
	})
}

// read returns the arguments from which the form makes the text.
func (f Form) read(text string) (values []string, fits bool) {
	rest, fits := strings.CutPrefix(text, f.fixed[0])
	for i := 0; fits && i < len(f.verbs); i++ {
		var value string
		if i < len(f.verbs)-1 {
			value, rest, fits = strings.Cut(rest, f.fixed[i+1])
		} else {
			value, fits = strings.CutSuffix(rest, f.fixed[i+1])
			rest = ""
		}
		if fits = fits && (f.verbs[i] != "%d" || value != "" && strings.Trim(value, "-0123456789") == ""); fits {
			values = append(values, value)
		}
	}
	return values, fits && rest == ""
}

// beats prefers the form whose own words begin first, as a person's words further on may look like any. Next it prefers the longer.
func (f Form) beats(values []string, other Form, others []string) bool {
	if a, b := f.lead(values), other.lead(others); a != b {
		return a < b
	}
	return len(f.format) > len(other.format)
}

// lead is how much of the text is taken as it is before the form's own words.
func (f Form) lead(values []string) int {
	if f.fixed[0] != "" || f.verbs[0] == "%v" {
		return 0
	}
	return len(values[0])
}

// verbatim is an argument that has been written once already, and so is the same under every verb.
type verbatim string

// Format implements [fmt.Formatter].
func (v verbatim) Format(to fmt.State, _ rune) { _, _ = to.Write([]byte(v)) }
