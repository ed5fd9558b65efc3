package clip_test

import (
	"testing"

	"github.com/npuguard/npuguard/internal/clip"
)

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"":          "",
		"12345678":  "12345678",
		"123456789": "12345...",
		"a\xffb":    "a?b",
		"芯片故障":      "芯...",
	} {
		if got := clip.Text(text, 8); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}
