package stamp_test

import (
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
)

func TestTimeline(t *testing.T) {
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	at := func(boot string, uptime, wall time.Duration) stamp.Stamp {
		return stamp.Stamp{Boot: boot, Uptime: uptime, Wall: noon.Add(wall)}
	}
	steps := []struct {
		what  string
		stamp stamp.Stamp
		want  time.Duration
	}{
		{"the first stamp", at("a", time.Hour, 0), time.Hour},
		{"a wall clock stepped forward", at("a", 2*time.Hour, 48*time.Hour), 2 * time.Hour},
		{"a reboot that took ten minutes", at("b", time.Minute, 48*time.Hour+10*time.Minute), 130 * time.Minute},
		{"a step after the reboot", at("b", 2*time.Minute, 96*time.Hour), 131 * time.Minute},
		{"a late stamp of the boot before", at("a", 90*time.Minute, 0), 90 * time.Minute},
		{"a reboot into the past", at("c", time.Minute, 0), 131 * time.Minute},
	}
	var line stamp.Timeline
	for _, step := range steps {
		line = stamp.TimelineFrom(line.Proto())
		line.Peek(at("never placed", 0, 1000*time.Hour))
		if got := line.Place(step.stamp).Elapsed; got != step.want {
			t.Errorf("%s: elapsed %v, want %v", step.what, got, step.want)
		}
	}
}

func TestDeadlineFromAnotherBootHasPassed(t *testing.T) {
	now := stamp.Stamp{Boot: "b", Uptime: time.Second}
	if left := now.Until(stamp.Stamp{Boot: "a", Uptime: time.Hour}); left != 0 {
		t.Errorf("%v left, want none", left)
	}
}

func TestOnlyUptimeIsVouchedForAcrossAReboot(t *testing.T) {
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	var line stamp.Timeline
	first := stamp.Stamp{Boot: "a", Uptime: time.Hour, Wall: noon}
	if got := line.Unvouched(first); got != 0 {
		t.Errorf("on an empty timeline: %v", got)
	}
	line.Place(first)
	for s, want := range map[stamp.Stamp]time.Duration{
		{Boot: "a", Uptime: 2 * time.Hour, Wall: noon.Add(48 * time.Hour)}: 0,
		{Boot: "b", Uptime: time.Hour, Wall: noon.Add(48 * time.Hour)}:     47 * time.Hour,
		{Boot: "b", Uptime: time.Hour, Wall: noon.Add(-time.Hour)}:         0,
	} {
		if got := line.Unvouched(s); got != want {
			t.Errorf("%+v: %v, want %v", s, got, want)
		}
	}
}
