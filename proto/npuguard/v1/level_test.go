package npuguardv1_test

import (
	"slices"
	"testing"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestEveryLevelHasAPlaceAndALabel(t *testing.T) {
	const later = pb.Level(-7) // by its number, it would be the mildest
	for number := range pb.Level_name {
		level := pb.Level(number)
		if back, ok := pb.ParseLevel(level.Label()); !ok || back != level || level.Label() == level.String() {
			t.Errorf("%v is labelled %s, which reads as %v", level, level.Label(), back)
		}
		if level.AtLeast(later) || pb.Worse(level, later) != later {
			t.Errorf("%v is not milder than a level that is unknown", level)
		}
	}
	if levels := pb.Levels(); len(levels) != len(pb.Level_name) || !slices.IsSortedFunc(levels, pb.Level.Compare) {
		t.Errorf("the levels are %v", levels)
	}
}

func TestEverySeverityHasAPlace(t *testing.T) {
	for number := range pb.Severity_name {
		if s := pb.Severity(number); s.Compare(-7) >= 0 || pb.Worse(s, pb.Severity_SEVERITY_CRITICAL) != pb.Severity_SEVERITY_CRITICAL {
			t.Errorf("%v is out of place", s)
		}
	}
}
