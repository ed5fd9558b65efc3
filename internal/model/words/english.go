package words

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
)

// These serve logs, Events and all else that is always English.

// Because is [Lang.Because] in English.
func Because(text, cause string) string { return Lang{}.Because(text, cause) }

// Span is [Lang.Span] in English.
func Span(d time.Duration) string { return Lang{}.Span(d) }

// Relative is [Lang.Relative] in English.
func Relative(t, now time.Time) string { return Lang{}.Relative(t, now) }

// Seconds is [Lang.Seconds] in English.
func Seconds(n uint32) string { return Lang{}.Seconds(n) }

// Duration is [Lang.Duration] in English.
func Duration(d time.Duration) string { return Lang{}.Duration(d) }

// Chips is [Lang.Chips] in English.
func Chips(ids []npu.ChipID) string { return Lang{}.Chips(ids) }
