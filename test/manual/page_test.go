package manual

import (
	"fmt"
	"regexp"
	"strings"
)

type kind int

const (
	typed   kind = iota // a command that the reader sees
	hidden              // a line of set-up
	file                // a block that is saved
	heading             // where a section begins
)

// step is one thing that a page has the test do.
type step struct {
	kind    kind
	at      string // as in "guides/why.md:12"
	text    string
	path    string   // of a file
	shown   []string // the output, where the page shows it
	console bool     // whether it does
	chinese *step    // the same command on the Chinese page
	skipped bool
	unknown bool // a block of which the page does not say what to do with it
}

const (
	comment = `<!--(?s:(.*?))-->`
	block   = "^( *)```(\\w*)\\n(?s:(.*?))^ *```$"
	title   = `^#+ (.*)`
	span    = "`([^`]+)`"
	// program begins a command in running text. With nothing after it, it is a name.
	program = `^(?:[A-Z_]+=\S* )*(?:sudo|npuguard|kubectl|helm|curl|make|go|git|docker|systemctl|journalctl|ssh|npu-smi|ascend-dmi|hccn_tool|promtool|bin/\S+) \S`
)

// parse returns the steps of a page in their order.
func parse(name, page string) (steps []step, err error) {
	var mark, value string // of a comment that bears on the next block or command
	for _, m := range regexp.MustCompile("(?m)"+comment+"|"+block+"|"+title+"|"+span).FindAllStringSubmatchIndex(page, -1) {
		group := func(i int) string { return page[max(m[2*i], 0):max(m[2*i+1], 0)] }
		line := 1 + strings.Count(page[:m[0]], "\n")
		at := fmt.Sprint(name, ":", line)
		var found []step
		switch code := strings.NewReplacer("\n", " ", `\|`, "|").Replace(group(6)); {
		case mark != "" && (group(1) != "" || group(5) != ""):
			return nil, fmt.Errorf("%s: no block or command follows the comment %q", at, mark)
		case group(1) != "":
			mark, value, _ = strings.Cut(strings.TrimSpace(group(1)), ":")
			if value = strings.TrimSpace(value); value == "" || (mark != "test" && mark != "skip" && mark != "file") {
				return nil, fmt.Errorf("%s: a comment is test: LINES, skip: REASON or file: PATH", at)
			}
			if mark == "test" {
				steps, mark = append(steps, commands(hidden, name, line, value)...), ""
			}
			continue
		case group(5) != "":
			found = []step{{kind: heading, at: at, text: group(5)}}
		case code != "":
			if code == "kubectl npuguard" || !regexp.MustCompile(program).MatchString(code) {
				continue
			}
			found = []step{{at: at, text: code}}
		default:
			body := strings.ReplaceAll("\n"+group(4), "\n"+group(2), "\n")[1:]
			switch language := group(3); {
			case mark == "file":
				found = []step{{kind: file, at: at, text: body, path: value}}
			case language == "sh":
				found = commands(typed, name, line+1, body)
			case language == "console" && strings.HasPrefix(body, "$ "):
				found = session(name, line+1, body)
			case language != "mermaid" && mark == "":
				found = []step{{kind: file, at: at, text: body, unknown: true}}
			}
		}
		for i := range found {
			found[i].skipped = mark == "skip"
		}
		steps, mark = append(steps, found...), ""
	}
	return steps, nil
}

// length returns how many of the lines the first command takes.
func length(lines []string) int {
	n := 1
	for n < len(lines) && regexp.MustCompile(`(\\|\||&&)$`).MatchString(lines[n-1]) {
		n++
	}
	if m := regexp.MustCompile(`[^<]<<-? ?['"]?(\w+)`).FindStringSubmatch(strings.Join(lines[:n], " ")); m != nil {
		for n < len(lines) && strings.TrimSpace(lines[n-1]) != m[1] {
			n++
		}
	}
	return n
}

// commands splits a script that begins on the given line.
func commands(k kind, name string, line int, script string) (steps []step) {
	for lines := strings.Split(script, "\n"); len(lines) > 0; {
		n := length(lines)
		if text := strings.TrimSpace(strings.Join(lines[:n], "\n")); text != "" && text[0] != '#' {
			steps = append(steps, step{kind: k, at: fmt.Sprint(name, ":", line), text: text})
		}
		lines, line = lines[n:], line+n
	}
	return steps
}

// session splits a console block into commands and their output.
func session(name string, line int, text string) (steps []step) {
	for lines := strings.Split(text, "\n"); len(lines) > 0; {
		n := 1
		if strings.HasPrefix(lines[0], "$ ") {
			n = length(lines)
			steps = append(steps, step{at: fmt.Sprint(name, ":", line), text: strings.Join(lines[:n], "\n")[2:], console: true})
		} else {
			last := &steps[len(steps)-1]
			last.shown = append(last.shown, lines[0])
		}
		lines, line = lines[n:], line+n
	}
	return steps
}

// bare is a command without its remarks and line breaks.
func bare(command string) string {
	return strings.Join(strings.Fields(regexp.MustCompile(`(?m)\s#\s.*|\\$`).ReplaceAllString(command, "")), " ")
}
