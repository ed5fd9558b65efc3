package replay_test

import (
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/view/term"
)

func TestAnInexactReplayDoesNotClaimToGiveWhatHappened(t *testing.T) {
	var out strings.Builder
	replay.Report{From: time.Unix(1e9, 0), Same: true}.Print(term.NewPrinter(&out), "new")
	if !strings.HasSuffix(out.String(), "neither gives what happened.\n") {
		t.Error(&out)
	}
}
