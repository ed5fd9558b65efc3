package reportpage

import "github.com/npuguard/npuguard/internal/view/costs"

// shareOf writes a share of so many.
func shareOf(share float64, all int) string {
	if all == 0 {
		return "none"
	}
	return costs.Percent(share)
}
