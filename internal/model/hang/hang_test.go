package hang_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/hang"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
)

// A job either works, and then every reading shows it, or does nothing. Any reading may fail.
func TestOnlyWholeSamplesOfAStillJobRaiseAHang(t *testing.T) {
	scenario.Random(t, 200, func(t *rapid.T) {
		limits := hang.Defaults()
		limits.Samples = rapid.Int64Range(1, 4).Draw(t, "samples")
		var w hang.Watch
		var work, whole int64 // whole counts the samples with no failure, since the job was last seen to work
		now := stamp.Stamp{Boot: "boot", Uptime: time.Hour}
		for range 40 {
			now = now.Add(hang.Interval)
			var core int64
			works, failed, hung := rapid.IntRange(0, 9).Draw(t, "works") == 9, 0, w.Hang() != nil
			if works {
				core, work = 90, work+1_000_000
			}
			read := func(value int64) hang.Reading {
				if rapid.IntRange(0, 7).Draw(t, "fails") == 7 {
					failed++
					return hang.Reading{}
				}
				return hang.Reading{Value: value, Read: true}
			}
			s := hang.Sample{PIDs: []int32{7}, Core: read(core), Memory: read(work), Traffic: read(work), CPU: read(work)}
			w.Take(s, limits, now)
			if works && s.Core.Read {
				whole = 0
			} else if failed == 0 {
				whole++
			}
			switch hangs := w.Hang() != nil; {
			case hangs && !hung && (works || failed > 0), hangs && whole < limits.Samples:
				t.Fatalf("%+v leaves a hang, after %d whole samples", s, whole)
			case !hangs && work == 0 && whole > limits.Samples:
				t.Fatalf("there is no hang after %d whole samples of a job that never worked", whole)
			}
		}
	})
}
