package client_test

import (
	"context"
	"log/slog"
	"net/netip"
	"os"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/config/pluginlist"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	busserver "github.com/npuguard/npuguard/services/bus"
)

// exampleNode starts a bus that has seen two resets. Examples have no testing.T, so it panics.
func exampleNode() (credential string, stop func()) {
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	root, err := os.MkdirTemp("", "npuguard-example")
	must(err)
	dir, log := statedir.Dir(root), slog.New(slog.DiscardHandler)
	ctx, cancel := context.WithCancel(context.Background())
	server, err := busserver.Start(ctx, busserver.Config{Dir: dir, Node: "node-1", Listen: netip.MustParseAddrPort("127.0.0.1:0"), Log: log})
	must(err)
	dial := func(r role.Role) *bus.Conn {
		conn, err := bus.Await(ctx, dir.Credential(r), log)
		must(err)
		return conn
	}
	resetter, hookrunner := dial(role.Resetter), dial(role.Hookrunner)
	defer resetter.Close()
	defer hookrunner.Close()
	for _, f := range []*pb.Fact{
		started("reset-1"), finished("reset-1", pb.Outcome_OUTCOME_FAILED),
		started("reset-2"), finished("reset-2", pb.Outcome_OUTCOME_SUCCEEDED),
	} {
		must(resetter.Publish(ctx, f))
	}
	must(hookrunner.Save(ctx, &pb.Snapshot{Body: &pb.Snapshot_Hookrunner{Hookrunner: &pb.HookrunnerState{Plugins: pluginlist.Default()}}}))
	return dir.Credential(role.Observer), func() {
		cancel()
		must(server.Wait())
		must(os.RemoveAll(root))
	}
}

func started(id string) *pb.Fact {
	return &pb.Fact{Id: id + " started", Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: &pb.Reset{Id: id}}}}
}

func finished(id string, outcome pb.Outcome) *pb.Fact {
	return &pb.Fact{Id: id + " finished", Body: &pb.Fact_ResetFinished{ResetFinished: &pb.ResetFinished{
		Info: &pb.Reset{Id: id}, Result: &pb.ResetResult{Outcome: outcome},
	}}}
}
