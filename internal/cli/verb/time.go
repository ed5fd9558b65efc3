package verb

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"
)

// SinceUsage ends the help of a flag that [ParseSince] reads.
const SinceUsage = "a length such as 90m or 7d, a local `time` such as \"2026-03-01 04:30\", or all"

// ParseSpan reads a length of time above zero, which may begin with days: 90s, 2h30m, 7d.
func ParseSpan(text string) (d time.Duration, ok bool) {
	if m := regexp.MustCompile(`^(\d{1,4})d(.*)$`).FindStringSubmatch(text); m != nil {
		days, _ := strconv.Atoi(m[1])
		if d, text = time.Duration(days)*24*time.Hour, m[2]; text == "" {
			return d, d > 0
		}
	}
	rest, err := time.ParseDuration(text)
	return d + rest, err == nil && rest >= 0 && rest < math.MaxInt64-d && d+rest > 0
}

// ParseSince reads --since. "all", or no text, gives the zero time.
func ParseSince(text string, now time.Time) (time.Time, error) {
	if text == "all" || text == "" {
		return time.Time{}, nil
	}
	if d, ok := ParseSpan(text); ok {
		return now.Add(-d), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			if t.After(now) {
				return t, errors.New("--since is in the future: give a time that has passed, or a length such as 24h")
			}
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf(`--since is %.40q: write a length such as 90m, 24h or 7d, a local time such as "2026-03-01 04:30", or all`, text)
}
