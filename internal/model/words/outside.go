package words

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Valid returns valid UTF-8, as protobuf demands. Each byte that was none is spelled out, such as \xb9.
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

// Clip returns [Valid] text of at most limit bytes, ending in "..." if it was cut. The limit must leave room for that mark.
func Clip(text string, limit int) string {
	const mark = "..."
	// Spelling out never shortens, so what lies further past the limit than one character is cut in any case.
	text = Valid(text[:min(len(text), limit+utf8.UTFMax)])
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:max(limit-len(mark), 0)], "") + mark
}

// Steers reports whether r controls the terminal or the direction of text, in place of showing.
func Steers(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Safe returns the text on one line, with each control character spelled out as Go would, such as \x1b.
func Safe(text string) string {
	if text = Valid(text); !strings.ContainsFunc(text, Steers) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if Steers(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
