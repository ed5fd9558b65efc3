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
	var raw, safe bytes.Buffer
	encoder := json.NewEncoder(&raw)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	for _, r := range raw.String() {
		if r > '~' && words.Steers(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}
