package reportpage

import (
	"math"
	"strconv"
)

// Plots are laid out in percent and have no viewBox, so on a narrow screen they shrink and their text does not.

// hatching tells neighbours' hours from a chip's own without colour.
const hatching markup = `<svg class="defs" aria-hidden="true"><pattern id="hatch" width="5" height="5" patternUnits="userSpaceOnUse" ` +
	`patternTransform="rotate(45)"><rect width="2.5" height="5"/></pattern></svg>`

const legend markup = `<p class="note legend"><span><svg aria-hidden="true"><rect class="own" width="100%" height="100%"/></svg> the chip that was out</span> ` +
	`<span><svg aria-hidden="true"><rect class="neighbours" width="100%" height="100%"/></svg> sound neighbours</span></p>`

// bar is one row of a plot that is also a table.
type bar struct {
	label, detail, figure string
	value, hatched        float64 // the second is part of the first
}

// firstBars is [bars] for a list that --top does not bound.
func firstBars(rows []bar, full float64, none string) markup {
	rows, rest := first(rows)
	return bars(rows, full, none) + rest
}

// bars draws each against full, or against the longest if that is 0.
func bars(rows []bar, full float64, none string) markup {
	if len(rows) == 0 {
		return fill("<p>%s</p>", none)
	}
	var track markup
	if full > 0 {
		track = `<rect class="track" width="100%" height="100%"/>`
	}
	for _, b := range rows {
		full = max(full, b.value)
	}
	parts := []markup{`<table class="bars"><tbody>`}
	for _, b := range rows {
		own := percentOf(b.value-b.hatched, full)
		parts = append(parts, fill(`<tr><th scope="row">%s<small>%s</small></th><td><svg aria-hidden="true">%s<rect class="own" width="%.2f%%" height="100%%"/>`+
			`<rect class="neighbours" x="%.2f%%" width="%.2f%%" height="100%%"/></svg></td><td>%s</td></tr>`+"\n",
			b.label, b.detail, track, own, own, percentOf(b.hatched, full), b.figure))
	}
	return join(append(parts, "</tbody></table>")...)
}

func percentOf(value, full float64) float64 {
	if full <= 0 {
		return 0
	}
	return 100 * min(max(value/full, 0), 1)
}

// roundUp gives the least of 1, 2, 4, 10, 20, 40 and so on, or of their tenths, that holds the value. Half of each is round too.
func roundUp(value float64) float64 {
	power := math.Pow10(int(math.Floor(math.Log10(value))))
	for _, step := range []float64{1, 2, 4} {
		if value <= step*power {
			return step * power
		}
	}
	return 10 * power
}

// shownDates fit under a plot on a phone.
const shownDates = 5

// byDay frames marks with a scale from low to high, and some of the dates.
func byDay(label string, dates []string, low, high float64, unit string, marks []markup) markup {
	parts := []markup{fill(`<div class="plot"><svg role="img" aria-label="%s">`, label)}
	for _, y := range []float64{0, 50, 100} {
		tick := strconv.FormatFloat(high-(high-low)*y/100, 'g', 7, 64) + unit
		parts = append(parts, fill(`<line class="grid" x2="100%%" y1="%.0f%%" y2="%.0f%%"/><text class="tick" x="-6" y="%.0f%%" dy="4">%s</text>`, y, y, y, tick))
	}
	for i := 0; i < len(dates); i += (len(dates) + shownDates - 1) / shownDates {
		parts = append(parts, fill(`<text x="%.2f%%" y="100%%" dy="18">%s</text>`, middle(i, len(dates)), dates[i]))
	}
	return join(append(append(parts, marks...), "</svg></div>\n")...)
}

// middle places one of several days across a plot.
func middle(i, days int) float64 { return 100 * (float64(i) + 0.5) / float64(days) }
