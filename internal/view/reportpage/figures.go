package reportpage

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/costs"
)

func availability(share *float64) string {
	if share == nil {
		return "not known"
	}
	return costs.Percent(*share)
}

func span(seconds float64) string { return words.Span(time.Duration(seconds) * time.Second) }

// shareOf writes a share of so many.
func shareOf(share float64, all int) string {
	if all == 0 {
		return "none"
	}
	return costs.Percent(share)
}
