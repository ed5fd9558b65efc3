package fleet

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestTheHubsRecordOutlivesItsJournalAndTheNode(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{})
	c, n := h.Client(role.Observer), newLinked(t, h)
	var want []string
	isolate := func(why string) {
		want = append(want, why)
		n.Publish(role.Operator, &pb.Fact{Id: why, Body: &pb.Fact_Command{Command: &pb.Command{
			Who: "on-call", Why: why, Action: &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{Chip: 5}},
		}}})
	}
	await := func() {
		t.Helper()
		h.Retry("the record", func(ctx context.Context) error {
			page, err := c.Record(ctx, n.Name, &pb.RecordRequest{Chip: new(uint32(5)), Kinds: []pb.RecordKind{pb.RecordKind_RECORD_KIND_COMMAND}})
			var got []string
			for _, e := range page.GetEntries() {
				got = append(got, e.GetFact().GetCommand().GetWhy())
			}
			if err == nil && (!slices.Equal(got, want) || page.GetBehind() > 0) {
				err = fmt.Errorf("the hub has %v, not %v", got, want)
			}
			return err
		})
	}
	n.Start()
	isolate("while-connected")
	await()
	n.proxy.Cut()
	isolate("while-cut-off")
	n.KillAll()
	n.proxy.Heal()
	n.Start()
	n.awaitMirrored(h, c)
	await()

	// The node sends no fact again, so from here on only the record has those two.
	h.Kill(0)
	h.Wipe(0)
	h.Restart(0)
	h.Init(0)
	await()

	n.Stop()
	for _, r := range role.Services() {
		bustest.Must(t, os.RemoveAll(n.Dir.Service(r)))
	}
	n.Start()
	isolate("after-the-wipe")
	await()
	n.Stop()

	for _, of := range [][]string{{"5", "--node", n.Name}, {"--all"}} {
		out, err := bench.Command(slices.Concat([]string{"history", "--kind", "command"}, of, hubtest.Flags(h.Access(role.Observer, "reader")))...).CombinedOutput()
		if err != nil || slices.ContainsFunc(want, func(why string) bool { return strings.Count(string(out), why) != 1 }) {
			t.Errorf("history %v should tell of %v once each: %v\n%s", of, want, err, out)
		}
	}
}
