package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"path/filepath"
	"testing"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestEachResetIsPrintedOnceAcrossRuns(t *testing.T) {
	n := bustest.New(t, "node-1")
	position := filepath.Join(t.TempDir(), "position")
	for _, id := range []string{"a", "b"} {
		n.Publish(role.Resetter, &pb.Fact{Body: &pb.Fact_ResetFinished{ResetFinished: &pb.ResetFinished{
			Info: &pb.Reset{Id: id, Chip: 3, StartedMs: 1000}, FinishedMs: 61500,
			Result: &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_FAILED, Error: "no\nboot"},
		}}})
		ctx, stop := context.WithTimeout(t.Context(), bustest.Patience)
		from, to := io.Pipe()
		go func() { to.CloseWithError(run(ctx, n.Dir.Credential(role.Observer), position, to)) }()
		out := bufio.NewReader(from)
		got, err := out.ReadString('\n')
		want := `{"node":"node-1","reset":"` + id + `","chip":3,"started":"1970-01-01T00:00:01Z","finished":"1970-01-01T00:01:01.5Z",` +
			`"outcome":"failed","error":"no\nboot"}` + "\n"
		if got != want {
			t.Errorf("it printed %q (%v), want %q", got, err, want)
		}
		stop()
		if more, err := io.ReadAll(out); len(more) > 0 || !errors.Is(err, context.Canceled) {
			t.Errorf("it went on with %q and ended with %v", more, err)
		}
	}
}
