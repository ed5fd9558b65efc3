// Package term writes for a person at a terminal. All text passes through [words.Safe] on its way
// out, so nothing that a user, a pod or a plugin wrote can move the cursor or forge a line.
package term

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/npuguard/npuguard/internal/model/words"
)

// JSON writes v and a line end, on one line if indent is empty. It also escapes the
// control characters that JSON lets through, which changes nothing for a parser.
func JSON(w io.Writer, v any, indent string) error {
	var raw bytes.Buffer
	encoder := json.NewEncoder(&raw)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := w.Write(Escape(raw.Bytes()))
	return err
}

// Escape spells out the control characters beyond ASCII, in a document that has them only within double quotes.
func Escape(document []byte) []byte {
	var safe bytes.Buffer
	for _, r := range string(document) {
		if r > '~' && words.Steers(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.Bytes()
}
