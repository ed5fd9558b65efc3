//go:build node

package subscriber_test

import (
	"context"
	"encoding/json"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	busserver "github.com/npuguard/npuguard/services/bus"
)

// This client switches to TLS whenever a server offers it, and would then refuse the bus's certificate.
func TestStockClientConnectsWithThePasswordAlone(t *testing.T) {
	n := bustest.New(t, "n")
	const script = `
		import { readFileSync } from "node:fs";
		import { connect } from "@nats-io/transport-node";
		const c = JSON.parse(readFileSync(process.argv[1], "utf8"));
		const nats = await connect({ servers: c.url, user: c.user, pass: c.password, inboxPrefix: c.inbox_prefix });
		await nats.request("npuguard.v1.n.call.journal", "", { timeout: 60000 });
		await nats.close();`
	if out, err := exec.CommandContext(t.Context(), "node", "--input-type=module", "-e", script, n.Dir.Credential(role.Observer)).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestEachFactIsPrintedOnceAcrossRestarts(t *testing.T) {
	n := bustest.New(t, "node.example")
	credential, position := n.Dir.Credential(role.Observer), filepath.Join(t.TempDir(), "position.json")
	publish := func(reset string, serial uint64) {
		n.Publish(role.Resetter, &pb.Fact{Epoch: "E", Serial: serial, Body: &pb.Fact_ResetFinished{ResetFinished: &pb.ResetFinished{
			Info: &pb.Reset{Id: reset}, Result: &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_SUCCEEDED},
		}}})
	}
	start := func() (want func(reset string), stop func()) {
		ctx, cancel := context.WithTimeout(t.Context(), bustest.Patience)
		cmd := exec.CommandContext(ctx, "node", "subscriber.js", credential, position)
		cmd.Stderr = t.Output()
		out, err := cmd.StdoutPipe()
		bustest.Must(t, err)
		bustest.Must(t, cmd.Start())
		t.Cleanup(func() { cancel(); _ = cmd.Wait() })
		lines := json.NewDecoder(out)
		return func(reset string) {
				t.Helper()
				var line json.RawMessage
				var f pb.Fact
				bustest.Must(t, lines.Decode(&line))
				bustest.Must(t, protojson.Unmarshal(line, &f))
				if got := f.GetResetFinished(); got.GetInfo().GetId() != reset || got.GetResult().GetOutcome() != pb.Outcome_OUTCOME_SUCCEEDED {
					t.Fatalf("it printed %s, want reset %s", line, reset)
				}
			}, func() {
				bustest.Must(t, cmd.Process.Signal(syscall.SIGTERM))
				bustest.Must(t, cmd.Wait())
			}
	}

	publish("before", 1)
	n.Publish(role.Detector, &pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{}}})
	want, stop := start()
	want("before")
	publish("live", 2)
	want("live")

	// The bus comes back on another port, so the subscriber cannot hear this one.
	cred, err := bus.ReadCredential(credential)
	bustest.Must(t, err)
	n.StopBus()
	n.StartBus()
	publish("while away", 3)
	n.StopBus()
	ctx, cancel := context.WithCancel(t.Context())
	server, err := busserver.Start(ctx, busserver.Config{
		Dir: n.Dir, Node: n.Name, Listen: netip.MustParseAddrPort(strings.TrimPrefix(cred.URL, "nats://")), Log: n.Log,
	})
	defer func() { cancel(); bustest.Must(t, server.Wait()) }()
	bustest.Must(t, err)
	want("while away")

	stop()
	publish("while away", 3) // again, as after a crash
	publish("while stopped", 4)
	want, stop = start()
	want("while stopped")
	stop()
}
