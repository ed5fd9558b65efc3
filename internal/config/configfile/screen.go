package configfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// screened is a text that is ready for the parser.
type screened struct {
	plain  []byte // with the odd spaces of a paste made plain. One character stays one character, so columns hold
	strict []byte // the same, byte for byte, with spaces in place of comments and trailing commas
	at     int    // where the last token begins: after an error, the one at fault
}

// screen goes over the text before the parser, which recurses and allocates without limit. It
// enforces the limits, notes what strict JSON forbids, and names the usual slips within one value.
func (r *Report) screen(text []byte) (s screened, err error) {
	s.plain, s.strict = make([]byte, 0, len(text)), make([]byte, 0, len(text))
	depth, values, comma := 0, 0, -1
	for len(text) > 0 && err == nil {
		c, size := utf8.DecodeRune(text)
		s.at = len(s.plain)
		switch {
		case c == ' ' || c == '\t' || c == '\n':
		case unicode.IsSpace(c) || c == '\u200B':
			r.forgive(s.at, "a special space character", RejectsFile)
			s.plain, s.strict, text = append(s.plain, ' '), append(s.strict, ' '), text[size:]
			continue
		case bytes.HasPrefix(text, []byte("//")), bytes.HasPrefix(text, []byte("/*")):
			r.forgive(s.at, "a comment", RejectsFile)
			size = commentLength(text)
			s.plain, s.strict, text = append(s.plain, text[:size]...), append(s.strict, bytes.Repeat([]byte(" "), size)...), text[size:]
			continue
		case c == ',':
			comma = s.at
			values++
		case c == ']' || c == '}':
			if comma >= 0 {
				r.forgive(comma, "a trailing comma", RejectsFile)
				s.strict[comma] = ' '
			}
			depth, comma = depth-1, -1
		case c == '[' || c == '{':
			depth, values, comma = depth+1, values+1, -1
		case c == '"':
			if size, comma = stringLength(text), -1; !json.Valid(text[:size]) {
				err = slip{errors.New("this text lacks its closing quote, or holds a tab or a lone backslash")}
			}
		case inLiteral(c):
			if size, comma = len(text)-len(bytes.TrimLeftFunc(text, inLiteral)), -1; !json.Valid(text[:size]) {
				err = slip{fmt.Errorf("%.40q is not a number, and text needs double quotes", text[:size])}
			}
		default:
			comma = -1
		}
		s.plain, s.strict, text = append(s.plain, text[:size]...), append(s.strict, text[:size]...), text[size:]
		if depth > MaxDepth {
			err = fmt.Errorf("more than %d levels of nesting", MaxDepth)
		} else if values > MaxValues {
			err = fmt.Errorf("more than %d values", MaxValues)
		}
	}
	return s, err
}

// soundSoFar reports whether the text before the last token is the beginning of some JSON.
func (s screened) soundSoFar() bool {
	err := json.NewDecoder(bytes.NewReader(s.strict[:s.at])).Decode(new(json.RawMessage))
	_, broken := errors.AsType[*json.SyntaxError](err)
	return !broken
}

// slip is a mistake of syntax within one value.
type slip struct{ error }

func inLiteral(c rune) bool {
	return c < utf8.RuneSelf && (unicode.IsLetter(c) || unicode.IsDigit(c) || c == '-' || c == '+' || c == '.')
}

func commentLength(text []byte) int {
	const opener = len("//")
	end := "*/"
	if text[1] == '/' {
		end = "\n"
	}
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
