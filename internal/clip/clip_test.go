package clip_test

import (
	"testing"

	"github.com/npuguard/npuguard/internal/clip"
)

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"":             "",
		"12345678":     "12345678",
		"123456789":    "12345...",
		"a\xffb":       `a\xffb`,
		"\xb9\xb9\xb9": `\xb9\...`,
		"芯片故障":         "芯...",
	} {
		if got := clip.Text(text, 8); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestBytesThatAreNotUTF8AreKept(t *testing.T) {
	// 故障 in GBK, and then in UTF-8 beside a replacement character that was there already.
	const text, want = "\xb9\xca\xd5\xcf 故障\uFFFD", `\xb9\xca\xd5\xcf 故障` + "\uFFFD"
	if got := clip.Valid(text); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
