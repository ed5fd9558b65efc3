package configfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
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
	var text []byte
	if src.Err == nil {
		text, src.Err = Decode(src.Data)
	}
	if src.Err != nil {
		r.Errorf("cannot be read: %v; the last good one, if any, stays in force", src.Err)
		return Value{}, r, false
	}
	if len(bytes.TrimSpace(text)) == 0 {
		r.Errorf("the file is empty; the last good one, if any, stays in force")
		return Value{}, r, false
	}
	if first, _ := utf8.DecodeRune(src.Data); first == utf8.RuneError {
		r.forgive(0, "UTF-16", RejectsFile) // nothing else that begins so can pass the parser
	} else if string(first) == byteOrderMark {
		r.forgive(0, "a byte-order mark", RejectsFile)
	}
	// The parser wants even a last comment to end in a line break.
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	s, screenErr := r.screen(text)
	r.setText(s.plain)
	_, slipped := errors.AsType[slip](screenErr)
	if screenErr != nil && !slipped {
		r.add(s.at, false, fileRefused, "%v", screenErr)
		return Value{}, r, false
	}
	node, err := hujson.Parse(s.plain)
	root = Value{report: r, node: &node, outcome: fileRefused}
	if err == nil && !root.isManifest() {
		return root, r, true
	}
	// What was forgiven after an error is guesswork: a lost quote turns everything inside out.
	r.forgiven = nil
	switch {
	case err == nil, looksLikeManifest(text):
		r.add(wholeFile, false, fileRefused, manifestInPlace)
	case slipped && s.soundSoFar():
		r.add(s.at, false, fileRefused, "not valid JSON: %v", screenErr)
	default:
		r.syntaxError(err, s.strict)
	}
	return Value{}, r, false
}

// syntaxError reports an error of the parser. That has no field for its position, so the standard library is asked for it.
func (r *Report) syntaxError(err error, strict []byte) {
	at := wholeFile
	if errors.Is(err, io.ErrUnexpectedEOF) {
		at, err = len(strict)-1, errors.New("the file ends too soon")
	} else if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(strict, new(json.RawMessage))); ok {
		at, err = int(syntax.Offset)-1, cmp.Or(errors.Unwrap(err), err)
	}
	r.add(at, false, fileRefused, "not valid JSON: %v", err)
}
