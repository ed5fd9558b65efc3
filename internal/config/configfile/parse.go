package configfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tailscale/hujson"
)

// What becomes of a file with an error, unless [Value.Else] says otherwise.
const fileRefused = "the file is not used, and the last good one, if any, stays in force"

// Parse reads the syntax of a file. The report is never nil, and goes on to collect what the
// methods of root find. If ok is false it says why, and root must not be used.
func Parse(src Source) (root Value, report *Report, ok bool) {
	r := &Report{file: src.Name, thorough: src.Thorough}
	if src.Err == nil && len(src.Data) > MaxBytes {
		src.Err = ErrTooLarge
	}
	if src.Err != nil {
		r.Errorf("cannot be read: %v; the last good one, if any, stays in force", src.Err)
		return Value{}, r, false
	}
	text, savedAs := Decode(src.Data)
	if savedAs != "" {
		r.forgive(0, savedAs, RejectsFile)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		r.Errorf("the file is empty; the last good one, if any, stays in force")
		return Value{}, r, false
	}
	// The parser wants even a last comment to end in a line break.
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	text, at, err := r.screen(text)
	r.setText(text)
	if err != nil {
		r.add(at, false, fileRefused, "%v", err)
		return Value{}, r, false
	}
	node, err := hujson.Parse(text)
	root = Value{report: r, node: &node, outcome: fileRefused}
	switch {
	case err != nil && looksLikeManifest(text), err == nil && root.isManifest():
		r.forgiven = nil
		r.add(wholeFile, false, fileRefused, manifestInPlace)
	case err != nil:
		r.syntaxError(err)
	default:
		return root, r, true
	}
	return Value{}, r, false
}

// screen goes over the text before the parser, which recurses and allocates without limit. It
// enforces the limits, notes what strict JSON forbids, and makes plain the odd spaces that come
// with text pasted from a web page. One character stays one character, so columns hold.
// On an error, at is its offset in plain.
func (r *Report) screen(text []byte) (plain []byte, at int, err error) {
	plain = make([]byte, 0, len(text))
	depth, values, comma := 0, 0, -1
	for len(text) > 0 {
		c, size := utf8.DecodeRune(text)
		at = len(plain)
		switch {
		case c == ' ' || c == '\t' || c == '\n':
		case unicode.IsSpace(c) || c == '\u200B':
			r.forgive(at, "a special space character", RejectsFile)
			plain, text = append(plain, ' '), text[size:]
			continue
		case bytes.HasPrefix(text, []byte("//")):
			r.forgive(at, "a comment", RejectsFile)
			size = commentLength(text, "\n")
		case bytes.HasPrefix(text, []byte("/*")):
			r.forgive(at, "a comment", RejectsFile)
			size = commentLength(text, "*/")
		case c == ',':
			comma = at
			values++
		case c == ']' || c == '}':
			if comma >= 0 {
				r.forgive(comma, "a trailing comma", RejectsFile)
			}
			depth, comma = depth-1, -1
		case c == '[' || c == '{':
			depth, values, comma = depth+1, values+1, -1
		case c == '"':
			size, comma = stringLength(text), -1
		default:
			comma = -1
		}
		plain, text = append(plain, text[:size]...), text[size:]
		if depth > MaxDepth {
			return plain, at, fmt.Errorf("more than %d levels of nesting", MaxDepth)
		}
		if values > MaxValues {
			return plain, at, fmt.Errorf("more than %d values", MaxValues)
		}
	}
	return plain, 0, nil
}

func commentLength(text []byte, end string) int {
	const opener = len("//")
	if i := bytes.Index(text[opener:], []byte(end)); i >= 0 {
		return opener + i + len(end)
	}
	return len(text)
}

func stringLength(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

// syntaxError reports an error of the parser, which gives its position only as text, and in bytes.
func (r *Report) syntaxError(err error) {
	// What was forgiven after the error is guesswork: a lost quote turns everything inside out.
	r.forgiven = nil
	var line, column int
	cause := errors.Unwrap(err)
	if _, scanErr := fmt.Sscanf(err.Error(), "hujson: line %d, column %d:", &line, &column); scanErr != nil || cause == nil {
		r.add(wholeFile, false, fileRefused, "not valid JSON: %v", err)
		return
	}
	at := min(r.lineStarts[line-1]+column-1, len(r.text)-1)
	text := strings.Replace(cause.Error(), "unexpected EOF", "the file ends too soon", 1)
	if literal, ok := strings.CutPrefix(text, "invalid literal: "); ok {
		text = fmt.Sprintf("%.40q is not a number, and text needs double quotes", literal)
		if strings.HasPrefix(literal, `"`) {
			text = "this text lacks its closing quote, or holds a tab or a lone backslash"
		}
	}
	r.add(at, false, fileRefused, "not valid JSON: %s", text)
}
