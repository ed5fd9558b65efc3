// Package report sums what faults have cost, from the records of any number of nodes. It does no I/O.
//
// docs/reference/report.md defines each figure. Hours are chip-hours, times are in UTC, and a share lies between 0 and 1.
package report

import "time"

// Report is the sum over a period. Its JSON is what `npuguard report --json` prints.
type Report struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
	Nodes int       `json:"nodes"` // that were asked for, with those of which nothing is known
	Chips int       `json:"chips"` // of which something is known
	Hours
	Causes   []Cause   `json:"causes"` // most hours first
	Days     []Day     `json:"days"`   // every day that the period touches, oldest first
	Returns  Returns   `json:"returns"`
	StillOut []Out     `json:"stillOut"` // longest first; as many as Parts at most
	Cures    []Cure    `json:"cures"`    // most resets first
	Relapses []Relapse `json:"relapses"` // most releases first
	Parts    []Part    `json:"worstParts"`
	Lacks    []Lack    `json:"lacks"` // by node and time
}

// Hours divides chip time. Each moment of a chip is available, lost or lacking.
type Hours struct {
	// Availability is Available over Available and Lost. It is nil if both are 0.
	Availability *float64 `json:"availability"`
	Available    float64  `json:"availableHours"`
	Lost         float64  `json:"lostHours"`
	Neighbours   float64  `json:"neighbourHours"` // the part of Lost in which a sound chip was out for another
	Lacking      float64  `json:"lackingHours"`   // without the nodes whose chips are not known
}

// Cause is the time lost to one cause and one code.
type Cause struct {
	Cause     string  `json:"cause"` // such as "isolated", "fault" or "neighbour-held"
	Code      string  `json:"code"`  // empty if no fault is behind it
	Neighbour bool    `json:"neighbour"`
	Hours     float64 `json:"hours"`
}

// Day is the part of the period that lies in one day.
type Day struct {
	Date string `json:"date"` // as 2006-01-02
	Hours
	ByCause      map[string]float64 `json:"hoursByCause"` // by [Cause.Cause]
	LackingNodes int                `json:"lackingNodes"` // of which some of this day is not known
}

// Returns is how long chips were out for causes of their own. The times are 0 if Count is.
type Returns struct {
	Count         int     `json:"count"`
	MedianSeconds float64 `json:"medianSeconds"`
	P90Seconds    float64 `json:"p90Seconds"`
	MaxSeconds    float64 `json:"maxSeconds"`
	StillOut      int     `json:"stillOut"` // chips that had not returned when they were last known
}

// Slot is where a chip sits.
type Slot struct {
	Node string `json:"node"`
	Chip string `json:"chip"` // its name, or else its physical id
}

// Out is a chip that has not returned.
type Out struct {
	Slot
	Cause   string  `json:"cause"`
	Code    string  `json:"code"`
	Seconds float64 `json:"seconds"` // so far, with the time before the period
}

// Cure is how the resets for one code ended.
type Cure struct {
	Code   string  `json:"code"` // empty for resets that no fault called for
	Resets int     `json:"resets"`
	Cured  int     `json:"cured"`
	Share  float64 `json:"share"`
}

// Relapse is what followed the releases from one code.
type Relapse struct {
	Code     string  `json:"code"` // empty for isolations by a person
	Releases int     `json:"releases"`
	Relapsed int     `json:"relapsed"`
	Share    float64 `json:"share"`
}

// Part is one piece of hardware, wherever it sat. One with no identifier stands for its slot.
type Part struct {
	DieID      string  `json:"dieId"`
	Serial     string  `json:"serial"`
	Slots      []Slot  `json:"slots"`          // oldest first
	Hours      float64 `json:"hours"`          // its own and its neighbours'; the ranking is by this
	Neighbours float64 `json:"neighbourHours"` // the part of Hours that sound chips were out for it
	Code       string  `json:"code"`           // the one that cost most
	Outages    int     `json:"outages"`
	Resets     int     `json:"resets"`
	Relapses   int     `json:"relapses"`
}

// Lack is a time of which something about a node is not known.
type Lack struct {
	Node  string    `json:"node"`
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
	Why   string    `json:"why"`
}
