// Package clip makes text from outside fit to be saved or sent: protobuf refuses invalid UTF-8, and every message has a size limit.
package clip

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Valid returns valid UTF-8 in which each byte that was none is spelled out, such as \xb9.
// So text in another encoding, GBK for one, can still be read back.
func Valid(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&b, `\x%02x`, text[0])
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

// Text returns [Valid] text of at most limit bytes, ending in "..." if it was cut. The limit must leave room for that mark.
func Text(text string, limit int) string {
	const mark = "..."
	// Spelling out never shortens, so what lies further past the limit than one character is cut in any case.
	text = Valid(text[:min(len(text), limit+utf8.UTFMax)])
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:max(limit-len(mark), 0)], "") + mark
}
