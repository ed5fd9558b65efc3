package reportpage

import (
	"fmt"
	"html"
	"strings"

	"github.com/npuguard/npuguard/internal/model/words"
)

// markup is HTML that is safe to write. Only a constant, or [fill], makes any.
type markup string

// fill is Sprintf, in which all but markup and numbers becomes text. html/template would make each service's memory grow.
func fill(format markup, args ...any) markup {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case markup, int, float64:
			safe[i] = arg
		default:
			safe[i] = html.EscapeString(words.Safe(fmt.Sprint(arg)))
		}
	}
	return markup(fmt.Sprintf(string(format), safe...))
}

func join(parts ...markup) markup {
	var all strings.Builder
	for _, part := range parts {
		all.WriteString(string(part))
	}
	return markup(all.String())
}

func section(id, heading, about string, body ...markup) markup {
	return fill("<section id=\"%s\"><h2>%s</h2><p class=\"note\">%s</p>\n%s</section>\n", id, heading, about, join(body...))
}

func note(text string) markup { return fill(`<p class="note">%s</p>`, text) }

// table takes the first cell of each row as its heading.
func table(header []string, rows [][]string) markup {
	parts := []markup{"<table><thead><tr>"}
	for _, cell := range header {
		parts = append(parts, fill(`<th scope="col">%s</th>`, cell))
	}
	parts = append(parts, "</tr></thead><tbody>\n")
	for _, row := range rows {
		parts = append(parts, fill(`<tr><th scope="row">%s</th>`, row[0]))
		for _, cell := range row[1:] {
			parts = append(parts, fill("<td>%s</td>", cell))
		}
		parts = append(parts, "</tr>\n")
	}
	return join(append(parts, "</tbody></table>")...)
}

// shownRows keeps the page of a large fleet to a size that a person reads.
const shownRows = 30

// first returns the start of a long list, and what to say of the rest.
func first[T any](all []T) ([]T, markup) {
	if more := len(all) - shownRows; more > 0 {
		return all[:shownRows], note(fmt.Sprintf("And %d more, which --json and --csv list.", more))
	}
	return all, ""
}
