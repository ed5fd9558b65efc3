//go:build upgrade

package upgrade

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

// The release makes the hub's streams and every credential. The node is upgraded before the hub is.
func TestTheRecordReachesAHubOfTheRelease(t *testing.T) {
	old, h := rig.BuildRelease(t, *release), hubtest.Start(t, hubtest.Options{})
	run := func(binary string, args ...string) string {
		t.Helper()
		cmd := bench.Command(args...)
		cmd.Path = binary
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", args, err, out)
		}
		return strings.Join(strings.Fields(string(out)), " ")
	}
	reissued := func(a hub.Access, r role.Role, name string) []string {
		a.Credential = filepath.Join(t.TempDir(), "old.creds")
		run(old, "hub", "issue", string(r), name, "--keys", string(h.Keys), "--out", a.Credential)
		return hubtest.Flags(a)
	}
	admin, operator := reissued(h.Access(hub.AdminRole, "a"), hub.AdminRole, "a"), reissued(h.Access(role.Operator, "o"), role.Operator, "o")
	h.Kill(0)
	h.Wipe(0)
	h.Restart(0)
	run(old, append([]string{"hub", "init"}, admin...)...)

	n, c := bench.NewNode(t, rig.Options{SimDriver: true}), h.Client(role.Observer)
	n.Args = append(n.Args, reissued(h.NodeAccess(n.Name), hub.NodeRole, n.Name)...)
	isolate := func(chip, why string) {
		t.Helper()
		h.Retry("the node to be current", func(ctx context.Context) error {
			seen, _, err := c.Fresh(ctx, n.Name)
			if status := seen.Service(role.Upgrader).GetStatus(); err == nil && (seen.Standing != hub.Current || status == nil || len(status.GetWaitingFor()) > 0) {
				err = fmt.Errorf("it is %v, and its upgrader says %v", seen.Standing, status)
			}
			return err
		})
		run(bench.Binary, append([]string{"isolate", chip, "--node", n.Name, "--reason", why}, operator...)...)
		bustest.Eventually(t, "the command in the hub's journal", func() bool {
			page, _ := c.Page(t.Context(), n.Name, &pb.JournalRequest{Filter: "command.>"})
			return slices.ContainsFunc(page.GetEntries(), func(e *pb.JournalEntry) bool { return e.GetFact().GetCommand().GetWhy() == why })
		})
	}
	underRelease := func(chip, why string) {
		t.Helper()
		cmd := n.Command(append([]string{"run"}, n.Args...)...)
		cmd.Path = old
		bustest.Must(t, cmd.Start())
		defer func() { _, _ = cmd.Process.Signal(os.Interrupt), cmd.Wait() }()
		isolate(chip, why)
	}
	tells := func(hint bool, whys ...string) {
		t.Helper()
		for _, of := range []string{"--node=" + n.Name, "--all"} {
			out := run(bench.Binary, append([]string{"history", of, "--kind", "command"}, operator...)...)
			if strings.Contains(out, "hub init") != hint || slices.ContainsFunc(whys, func(why string) bool { return strings.Count(out, why) != 1 }) {
				t.Errorf("history %s should tell of %v once each, and of hub init: %v\n%s", of, whys, hint, out)
			}
		}
	}
	awaitRecord := func(want ...string) {
		t.Helper()
		h.Retry("the record", func(ctx context.Context) error {
			page, err := c.Record(ctx, n.Name, &pb.RecordRequest{Kinds: []pb.RecordKind{pb.RecordKind_RECORD_KIND_COMMAND}})
			var whys []string
			for _, e := range page.GetEntries() {
				whys = append(whys, e.GetFact().GetCommand().GetWhy())
			}
			if err == nil && (!slices.Equal(whys, want) || page.GetBehind() > 0) {
				err = fmt.Errorf("it has %v, not %v", whys, want)
			}
			return err
		})
	}

	underRelease("1", "only-at-the-hub")
	for _, r := range role.Services() {
		bustest.Must(t, os.RemoveAll(n.Dir.Service(r)))
	}
	underRelease("2", "before-the-upgrade")

	const advice = "hub init"
	n.Start()
	isolate("3", "after-the-upgrade")
	bustest.Eventually(t, "the advice", func() bool { return strings.Contains(n.Log(), advice) })
	tells(true, "only-at-the-hub", "before-the-upgrade", "after-the-upgrade")

	run(bench.Binary, append([]string{"hub", "init"}, admin...)...)
	awaitRecord("before-the-upgrade", "after-the-upgrade")
	tells(false, "only-at-the-hub", "before-the-upgrade", "after-the-upgrade")
	if told := strings.Count(n.Log(), advice); told != 1 {
		t.Errorf("the node gave the advice %d times", told)
	}
}
