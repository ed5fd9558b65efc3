package reportpage

import (
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
)

func availability(share *float64) string {
	if share == nil {
		return "not known"
	}
	return fmt.Sprintf("%.3f%%", 100**share)
}

func hours(h float64) string { return fmt.Sprintf("%.1f", h) }

func span(seconds float64) string { return words.Span(time.Duration(seconds * float64(time.Second))) }

func share(some, all int) string {
	if all == 0 {
		return "none"
	}
	return fmt.Sprintf("%.0f%%", 100*float64(some)/float64(all))
}
