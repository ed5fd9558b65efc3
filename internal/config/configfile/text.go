package configfile

import (
	"bytes"
	"errors"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\uFEFF"

// ErrEncoding is why a file in a wide encoding that does not name itself is refused.
var ErrEncoding = errors.New("it holds NUL characters, as UTF-32 does, and UTF-16 with no byte-order mark: save it as UTF-8")

// Decode gives the text of a file in UTF-8, or in UTF-16 with a byte-order mark, as valid UTF-8 with "\n" line ends.
// Bytes of a legacy code page become U+FFFD: harmless in a comment, and an error in any name or value that matters,
// since those are all ASCII.
func Decode(data []byte) ([]byte, error) {
	// These decoders replace what they cannot read, and never fail.
	text, _, _ := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), unicode.UTF8.NewDecoder()), data)
	if bytes.Contains(text, []byte{0}) {
		return nil, ErrEncoding
	}
	text = bytes.TrimLeft(text, byteOrderMark)
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), nil
}
