package words_test

import (
	"testing"

	"github.com/npuguard/npuguard/internal/model/words"
)

func TestClip(t *testing.T) {
	for text, want := range map[string]string{
		"":             "",
		"12345678":     "12345678",
		"123456789":    "12345...",
		"a\xffb":       `a\xffb`,
		"\xb9\xb9\xb9": `\xb9\...`,
		"芯片故障":         "芯...",
	} {
		if got := words.Clip(text, 8); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestBytesThatAreNotUTF8AreKept(t *testing.T) {
	// 故障 in GBK, and then in UTF-8 beside a replacement character that was there already.
	const text, want = "\xb9\xca\xd5\xcf 故障\uFFFD", `\xb9\xca\xd5\xcf 故障` + "\uFFFD"
	if got := words.Valid(text); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSafe(t *testing.T) {
	for text, want := range map[string]string{
		"plain, 芯片 é":         "plain, 芯片 é",
		"\x1b[2J\a\r\n\t\x7f": `\x1b[2J\a\r\n\t\x7f`,
		"\u009b\u202e\u2028":  `\u009b\u202e\u2028`,
		"bad \x9b byte":       `bad \x9b byte`,
	} {
		if got := words.Safe(text); got != want {
			t.Errorf("Safe(%q) = %q, want %q", text, got, want)
		}
	}
}
