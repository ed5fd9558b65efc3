package configfile

import (
	"bytes"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const byteOrderMark = "\uFEFF"

// Decode gives a file's text as valid UTF-8 with "\n" line ends, and names how it was saved unless
// that was plain UTF-8. Bytes of a legacy code page become U+FFFD: harmless in a comment, and an
// error in any name or value that matters, since those are all ASCII.
func Decode(data []byte) (text []byte, savedAs string) {
	enc, savedAs := detectEncoding(data)
	// These decoders replace what they cannot read, and never fail.
	text, _ = enc.NewDecoder().Bytes(data)
	text = bytes.TrimLeft(text, byteOrderMark)
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), savedAs
}

// detectEncoding needs no mark: a file begins with an ASCII character, so zero bytes give it away.
func detectEncoding(data []byte) (encoding.Encoding, string) {
	begins := func(mark string) bool { return bytes.HasPrefix(data, []byte(mark)) }
	switch {
	case begins(byteOrderMark):
		return unicode.UTF8, "a byte-order mark"
	case begins("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), "UTF-32"
	case begins("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), "UTF-32"
	case begins("\xff\xfe"), len(data) > 1 && data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "UTF-16"
	case begins("\xfe\xff"), len(data) > 1 && data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "UTF-16"
	}
	return unicode.UTF8, ""
}
