package configfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Problems travel on the bus and into Events, so a file's are bounded.
const (
	// MaxProblems is how many errors of a file are listed, and how many warnings. The rest are counted.
	MaxProblems = 20
	// MaxMessageBytes is the length at which a message is cut.
	MaxMessageBytes = 320
)

// wholeFile is the offset of a problem that has no position.
const wholeFile = -1

// Effect is what the Ascend Device Plugin does with a form that we accept. It matters during a
// migration, when both read the same files.
type Effect string

// The effects.
const (
	RejectsFile  Effect = "reject the whole file"
	DropsRule    Effect = "drop the rule"
	MissesCode   Effect = "not recognise the code"
	IgnoresField Effect = "ignore the field"
	SkipsPlugin  Effect = "not run the plugin"
)

// Report collects the problems of one file.
type Report struct {
	file       string
	thorough   bool
	text       []byte
	lineStarts []int

	problems         []*pb.Problem
	errors, warnings int
	forgiven         []forgivenForm
}

// forgivenForm stands for every use of one form, so that a habit costs one warning a file.
type forgivenForm struct {
	form   string
	effect Effect
	first  int
	count  int
}

// Errorf records an error that concerns the whole file.
func (r *Report) Errorf(format string, args ...any) { r.add(wholeFile, false, "", format, args...) }

// Warnf records a warning that concerns the whole file.
func (r *Report) Warnf(format string, args ...any) { r.add(wholeFile, true, "", format, args...) }

// Problems lists the errors and then the warnings, each in the order of the text.
func (r *Report) Problems() []*pb.Problem {
	all := slices.Clone(r.problems)
	for _, f := range r.forgiven {
		more := ""
		if f.count > 1 {
			more = fmt.Sprintf(" (and %d more)", f.count-1)
		}
		all = append(all, r.problem(f.first, true,
			fmt.Sprintf("%s%s: accepted, but the Ascend Device Plugin would %s", f.form, more, f.effect)))
	}
	rank := map[bool]int{false: 0, true: 1}
	slices.SortStableFunc(all, func(a, b *pb.Problem) int {
		return cmp.Or(cmp.Compare(rank[a.Warning], rank[b.Warning]), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	if r.errors > MaxProblems {
		all = append(all, r.problem(wholeFile, false, fmt.Sprintf("%d more errors are not listed", r.errors-MaxProblems)))
	}
	if r.warnings > MaxProblems {
		all = append(all, r.problem(wholeFile, true, fmt.Sprintf("%d more warnings are not listed", r.warnings-MaxProblems)))
	}
	return all
}

func (r *Report) setText(text []byte) {
	r.text, r.lineStarts = text, []int{0}
	for i, c := range text {
		if c == '\n' {
			r.lineStarts = append(r.lineStarts, i+1)
		}
	}
}

func (r *Report) line(at int) int {
	line, _ := slices.BinarySearch(r.lineStarts, at+1)
	return line
}

func (r *Report) add(at int, warning bool, outcome, format string, args ...any) {
	count := &r.errors
	if warning {
		count = &r.warnings
	}
	if *count++; *count > MaxProblems {
		return
	}
	message := fmt.Sprintf(format, args...)
	if outcome != "" {
		// A question keeps its mark, and needs no other.
		if strings.HasSuffix(message, "?") {
			message += " (" + outcome + ")"
		} else {
			message += "; " + outcome
		}
	}
	r.problems = append(r.problems, r.problem(at, warning, message))
}

func (r *Report) forgive(at int, form string, effect Effect) {
	for i := range r.forgiven {
		if f := &r.forgiven[i]; f.form == form && f.effect == effect {
			f.first, f.count = min(f.first, at), f.count+1
			return
		}
	}
	r.forgiven = append(r.forgiven, forgivenForm{form: form, effect: effect, first: at, count: 1})
}

func (r *Report) problem(at int, warning bool, message string) *pb.Problem {
	p := &pb.Problem{File: words.Safe(r.file), Message: words.Clip(words.Safe(message), MaxMessageBytes), Warning: warning}
	if at != wholeFile && r.text != nil {
		line := r.line(at)
		p.Line, p.Column = uint32(line), uint32(utf8.RuneCount(r.text[r.lineStarts[line-1]:at])+1)
	}
	return p
}

// HasError reports whether any of the problems is more than a warning.
func HasError(problems []*pb.Problem) bool {
	return slices.ContainsFunc(problems, func(p *pb.Problem) bool { return !p.GetWarning() })
}
