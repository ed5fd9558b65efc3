package manual

import (
	"regexp"
	"strings"
)

// level takes out of a text what differs from run to run: times, and the spaces that line columns up around them.
func level(text string) (lines []string) {
	const (
		month    = `(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)`
		date     = `(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) )?(?:\d{4}-\d\d-\d\d|` + month + ` +\d\d?\b)`
		clock    = `(?:\d\d-\d\d )?\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?`
		duration = `just now|刚刚|\b(?:\d+(?:\.\d+)?(?:ms|µs|[dhms]))+\b|\d+(?:\.\d+)? ?(?:毫秒|秒|分钟|分|小时|天)`
		moment   = `(?:` + date + `T?|` + clock + `|\d{8}[T-]\d{6}Z?|` + duration + `)`
	)
	// The length of a rule's window, of a quiet time or of a maintenance is the same in every run. The mark hides it from duration.
	text = regexp.MustCompile(`(times in |\d in |, for )(\d+[dhms])|\b(\d+[dhms] quiet)`).ReplaceAllString(text, "${1}_$2$3")
	text = regexp.MustCompile(moment+`(?: *`+moment+`)*(?: ago|前)?`).ReplaceAllString(text, "TIME")
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

// shows reports whether the page's lines are a true picture of the output.
func shows(shown []string, output string) bool {
	var pattern, got strings.Builder
	for _, line := range level(strings.Join(shown, "\n")) {
		if line == "..." {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(regexp.MustCompile(` ?(\\\.){3} ?`).ReplaceAllString(regexp.QuoteMeta(line), ".*") + `\n`)
		}
	}
	for _, line := range level(output) {
		got.WriteString(line + "\n")
	}
	return regexp.MustCompile(`\A` + pattern.String() + `\z`).MatchString(got.String())
}
