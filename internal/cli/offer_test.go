package cli

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/bus/shell"
)

// wantRefusal holds that the command line does not start, and that the refusal has each of the words.
func wantRefusal(t *testing.T, line string, words ...string) {
	t.Helper()
	// Were the flags taken, the lack of a kubeconfig would end the command before anything ran.
	err := execute(t.Context(), append(strings.Fields(line), "--state-dir", t.TempDir(), "--kubeconfig", "/nonexistent"))
	if !errors.As(err, &shell.StartError{}) {
		t.Fatalf("%s gave %v", line, err)
	}
	said := strings.FieldsFunc(err.Error(), func(r rune) bool { return strings.ContainsRune(" ,:", r) })
	for _, word := range words {
		if !slices.Contains(said, word) {
			t.Errorf("%s: no %s in: %v", line, word, err)
		}
	}
}

func TestWaysThatClashAreRefusedAsTyped(t *testing.T) {
	type way struct {
		flags, name string
		volcano     bool
	}
	for volcano, ways := range map[string][]way{
		"--volcano": {
			{"--dynamic-vnpu", "--dynamic-vnpu", true}, {"--share-count=100", "--share-count=100", false},
			{"--share-count=100 --soft-share-dir=/s", "--soft-share-dir", true}, {"--mixed-insert", "--mixed-insert", false},
			{"--allocation=dra", "--allocation=dra", false},
		},
		"-volcanoType": {
			{"-presetVirtualDevice=false", "-presetVirtualDevice=false", true}, {"-shareDevCount=100", "-shareDevCount=100", false},
			{"-shareDevCount=100 -softShareDevConfigDir /s", "-softShareDevConfigDir", true}, {"-use310PMixedInsert=true", "-use310PMixedInsert", false},
		},
	} {
		with := map[bool]string{true: " " + volcano}
		for i, w := range ways {
			wantRefusal(t, "allocator "+w.flags+with[!w.volcano], w.name, volcano)
			for _, other := range ways[:i] {
				if !strings.HasPrefix(w.flags, other.flags) {
					wantRefusal(t, "allocator "+w.flags+" "+other.flags+with[w.volcano], w.name, other.name)
				}
			}
		}
	}
	wantRefusal(t, "allocator --dynamic-vnpu -shareDevCount=2", "--dynamic-vnpu", "-shareDevCount=2")
	wantRefusal(t, "allocator -softShareDevConfigDir=/s -volcanoType", "-softShareDevConfigDir", "-shareDevCount=100")
	wantRefusal(t, "allocator --share-count=100 --soft-share-dir=s --volcano", "--soft-share-dir", "absolute")
	wantRefusal(t, "allocator --share-count=0", "--share-count=0", "range")
	wantRefusal(t, "allocator --share-count=101", "--share-count=101", "range")
	wantRefusal(t, "allocator --allocation=both", "--allocation", "device-plugin")
	t.Setenv("NPUGUARD_ALLOCATION", "dra")
	wantRefusal(t, "run --share-count=2", "--share-count=2", "NPUGUARD_ALLOCATION=dra")
}
