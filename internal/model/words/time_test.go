package words_test

import (
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
)

func TestRelative(t *testing.T) {
	now := time.Now()
	for d, want := range map[time.Duration]string{
		0: "just now", -45 * time.Second: "45s ago", 90 * time.Second: "in 1m 30s", time.Hour - time.Millisecond: "in 1h",
		3*time.Hour + 12*time.Minute + time.Second: "in 3h 12m", -30 * time.Hour: "30h ago", 50 * time.Hour: "in 2d 2h",
	} {
		if got := words.Relative(now.Add(d), now); got != want {
			t.Errorf("%v is %q, want %q", d, got, want)
		}
	}
}
