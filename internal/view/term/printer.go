package term

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/clipperhouse/displaywidth"
	"golang.org/x/term"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
)

// labelWidth is the margin that [Printer.Label] leaves.
const labelWidth = 10

// Style is a look, as its SGR parameters.
type Style string

// The styles.
const (
	Plain Style = ""
	Bold  Style = "1"
	Dim   Style = "2"
	Bad   Style = "1;31"
	Good  Style = "32"
	Warn  Style = "33"
	Busy  Style = "36"
)

// Cell is text in one style.
type Cell struct {
	Text  string
	Style Style
}

// Text gives the text this style.
func (s Style) Text(text string) Cell { return Cell{text, s} }

// Textf is [Style.Text] with a format.
func (s Style) Textf(format string, args ...any) Cell { return Cell{fmt.Sprintf(format, args...), s} }

// Printer writes lines and tables. After an error it writes no more.
type Printer struct {
	words.Lang // the reader's

	w      io.Writer
	colour bool
	label  string // for the next line
	margin int
	err    error
}

// NewPrinter uses colour only on a terminal, and not if NO_COLOR is set.
func NewPrinter(w io.Writer) *Printer {
	return &Printer{w: w, colour: interactive(w) && os.Getenv("NO_COLOR") == ""}
}

func interactive(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// Err returns the first error in writing.
func (p *Printer) Err() error { return p.err }

// Label puts a word before the next line, and indents the lines after it to match. It is not shown if none follows.
func (p *Printer) Label(label string) { p.label, p.margin = label, labelWidth }

// Paragraph writes an empty line, and ends the indentation.
func (p *Printer) Paragraph() {
	p.label, p.margin = "", 0
	p.Line()
}

// Line writes the cells one after another.
func (p *Printer) Line(cells ...Cell) {
	line := p.styled(Bold.Text(p.label)) + strings.Repeat(" ", max(p.margin-displaywidth.String(p.label), 0))
	for _, c := range cells {
		line += p.styled(c)
	}
	if p.label = ""; p.err == nil {
		_, p.err = fmt.Fprintln(p.w, strings.TrimRight(line, " "))
	}
}

// Linef writes one plain line.
func (p *Printer) Linef(format string, args ...any) { p.Line(Plain.Textf(format, args...)) }

// Quote writes text of many lines behind a bar, so that none can pass for our own.
func (p *Printer) Quote(indent, text string) {
	for line := range strings.Lines(text) {
		p.Line(Dim.Text(indent+"| "), Plain.Text(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
	}
}

// Table aligns the rows' columns, two spaces apart. The last cell of a row widens no column.
func (p *Printer) Table(indent string, rows [][]Cell) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, c := range row[:max(len(row)-1, 0)] {
			widths[i] = max(widths[i], displaywidth.String(words.Safe(c.Text)))
		}
	}
	for _, row := range rows {
		line := []Cell{Plain.Text(indent)}
		for i, c := range row {
			line = append(line, c, Plain.Text(strings.Repeat(" ", max(widths[i]-displaywidth.String(words.Safe(c.Text)), 0)+2)))
		}
		p.Line(line...)
	}
}

// Clip cuts a text to so many columns.
func Clip(text string, columns int) string {
	return displaywidth.TruncateString(words.Safe(text), columns, "...")
}

// Header returns the first row of a table.
func Header(names ...string) []Cell { return pick.Each(names, Dim.Text) }

func (p *Printer) styled(c Cell) string {
	if !p.colour || c.Style == Plain || c.Text == "" {
		return words.Safe(c.Text)
	}
	return "\x1b[" + string(c.Style) + "m" + words.Safe(c.Text) + "\x1b[0m"
}
