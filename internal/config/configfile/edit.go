package configfile

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/npuguard/npuguard/internal/model/pick"
)

// ErrLossy is why a file in a legacy code page is not edited.
var ErrLossy = errors.New("it holds text that is not UTF-8, which would be lost: save it as UTF-8")

// Setting is a field to write, with its value in JSON.
type Setting struct{ Name, Value string }

// Edit replaces a stretch of a file's text.
type Edit struct {
	from, to int
	text     string
}

// Set returns the edits that give an object's fields these values. New ones come after its last, and are laid out as that is.
func (o Object) Set(settings ...Setting) (edits []Edit) {
	text, members := o.self.report.text, o.self.node.Value.(*hujson.Object).Members
	if len(members) == 0 {
		fields := pick.Each(settings, func(s Setting) string { return `"` + s.Name + `": ` + s.Value })
		return []Edit{{o.self.node.StartOffset + 1, o.self.node.StartOffset + 1, strings.Join(fields, ", ")}}
	}
	last, brace := members[len(members)-1], o.self.node.EndOffset-1
	end := len(bytes.TrimRight(text[:brace], " \t\n")) // past any comment on the last field
	gap := " "
	if bytes.Contains(last.Name.BeforeExtra, []byte("\n")) || bytes.Contains(text[end:brace], []byte("\n")) {
		line := text[bytes.LastIndexByte(text[:last.Name.StartOffset], '\n')+1:]
		gap = "\n" + string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
	}
	added, comma := "", ""
	for _, s := range settings {
		if old, given := o.fields[s.Name]; given {
			edits = append(edits, Edit{old.node.StartOffset, old.node.EndOffset, s.Value})
		} else {
			added, comma = added+comma+gap+`"`+s.Name+`": `+s.Value, ","
		}
	}
	if last.Value.AfterExtra == nil { // so the parser says that no comma follows
		edits = append(edits, Edit{last.Value.EndOffset, last.Value.EndOffset, comma})
	}
	return append(edits, Edit{end, end, added})
}

// Text returns the object as it is written, with the edits made, which must lie within it.
func (o Object) Text(edits ...Edit) string {
	return string(o.self.report.splice(o.self.node.StartOffset, o.self.node.EndOffset, edits))
}

// Rewrite returns a list in which each item has the text that change gives for it, and goes if that is empty.
// The added items follow, laid out as the last one is. Comments between items stay.
func (v Value) Rewrite(change func(i int, written string) string, added ...string) string {
	text, gap, end, comma := "[", []byte(" "), "", ""
	array, isList := v.node.Value.(*hujson.Array)
	if isList && !v.absent {
		end = string(array.AfterExtra)
	}
	for i, item := range v.List() {
		var before, after []byte
		if isList {
			before, after = item.node.BeforeExtra, item.node.AfterExtra
		}
		if line := bytes.LastIndexByte(before, '\n'); line >= 0 {
			gap = before[line : len(before)-len(bytes.TrimLeft(before[line+1:], " \t"))]
		}
		if now := change(i, string(v.report.text[item.node.StartOffset:item.node.EndOffset])); now != "" {
			text, comma = text+comma+string(before)+now+string(after), ","
		} else if rest := slices.Concat(before, after); len(bytes.TrimSpace(rest)) > 0 {
			text += string(rest)
		}
	}
	for _, item := range added {
		text, comma = text+comma+string(gap)+item, ","
	}
	return text + end + "]"
}

func (r *Report) splice(from, to int, edits []Edit) (text []byte) {
	for _, e := range slices.SortedStableFunc(slices.Values(edits), func(a, b Edit) int { return cmp.Compare(a.from, b.from) }) {
		text, from = append(append(text, r.text[from:e.from]...), e.text...), e.to
	}
	return append(text, r.text[from:to]...)
}

// Edited returns the text that was parsed from src with the edits made, in UTF-8 and with its own line ends.
// A file from a manifest loses the indentation that it had there.
func (r *Report) Edited(src Source, edits []Edit) ([]byte, error) {
	if bytes.ContainsRune(r.text, utf8.RuneError) && !utf8.Valid(src.Data) {
		return nil, ErrLossy
	}
	var out []byte
	whole := bytes.TrimLeft(r.splice(0, len(r.text), edits), "\n")
	indent := whole[:len(whole)-len(bytes.TrimLeft(whole, " "))]
	for line := range bytes.Lines(whole) {
		out = append(out, bytes.TrimPrefix(line, indent)...)
	}
	if bytes.Contains(src.Data, []byte("\r\n")) {
		out = bytes.ReplaceAll(out, []byte("\n"), []byte("\r\n"))
	}
	return out, nil
}
