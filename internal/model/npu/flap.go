package npu

import "time"

// A code flaps if it occurs FlapTimes within FlapWindow.
const (
	FlapTimes  = 5
	FlapWindow = time.Hour
)

// KeptOccurrences is how many occurrences of one code a chip remembers.
const KeptOccurrences = 100
