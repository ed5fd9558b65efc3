package page

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestFleetPageTellsNothingThatAPluginSaidAndOnlyOfItsNodes(t *testing.T) {
	const secret = "hunter2"
	h := hubtest.Start(t, hubtest.Options{})
	n, now := h.SimNode("worker-1"), time.Now()
	info := &pb.Reset{Id: "r1", Chip: 3, StartedMs: now.UnixMilli()}
	end := &pb.ResetFinished{
		Info: info, FinishedMs: now.UnixMilli(), Result: &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_FAILED, Error: secret + ": it did not boot"},
		Steps: []*pb.ResetStep{{Name: "boot", Error: "it did not boot"}},
	}
	for _, f := range []*pb.Fact{
		{Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: info}}},
		{Body: &pb.Fact_HookRan{HookRan: &pb.HookRan{ResetId: "r1", Hook: pb.Hook_HOOK_CUSTOM_RESET, Plugin: "bmc", Error: secret, Output: secret}}},
		{Body: &pb.Fact_ResetFinished{ResetFinished: end}},
	} {
		f.Stamp = stamp.Stamp{Wall: now}.Proto()
		_, err := n.Publish(t.Context(), f)
		bustest.Must(t, err)
	}
	old := now.Add(-48 * time.Hour) // only the record reaches so far back
	bustest.Must(t, n.SendRecord(t.Context(), old.UnixMilli(), &pb.RecordEntry{
		Kind: pb.RecordKind_RECORD_KIND_RESET, Chip: new(uint32(3)), TimeMs: old.UnixMilli(),
		Body: &pb.RecordEntry_Fact{Fact: &pb.Fact{Node: n.Name, Stamp: stamp.Stamp{Wall: old}.Proto(), Body: &pb.Fact_ResetFinished{ResetFinished: &pb.ResetFinished{
			Info: &pb.Reset{Id: "r0", Chip: 3, StartedMs: old.UnixMilli()}, FinishedMs: old.UnixMilli(), Result: end.GetResult(),
		}}}},
	}))
	bustest.Must(t, n.Save(t.Context(), role.Resetter, &pb.Snapshot{Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{Last: end}}}))
	bustest.Must(t, n.Announce(t.Context(), time.Minute))

	fleet := nodelink.FollowFleet(t.Context(), h.Access(role.Observer, "web"), slog.New(slog.DiscardHandler))
	s := site{t: t, handler: FleetHandler(fleet, http.NotFoundHandler())}
	var answer *httptest.ResponseRecorder
	for path, want := range map[string]string{
		"fleet": "worker-1", "nodes/worker-1/node": "it did not boot", "nodes/worker-1/timeline": "bmc", "nodes/worker-1/chips/3": "may quote a plugin",
	} {
		bustest.Eventually(t, path, func() bool { answer = s.get("/ui/data/" + path); return answer.Code == http.StatusOK })
		if body := answer.Body.String(); !strings.Contains(body, want) || strings.Contains(body, secret) {
			t.Errorf("%s should have %q and no secret: %s", path, want, body)
		}
	}
	for path, want := range map[string]string{
		"output/2": "not found", "nodes/worker-1/output/2": "not found", "nodes/worker-2/node": "knows no such node",
		"nodes/*/timeline": "is not a name", "nodes/%3E/node": "is not a name", "nodes/worker-1.%3E/chips/3": "is not a name",
		"nodes/" + strings.Repeat("a", 254) + "/node": "is not a name",
	} {
		if answer = s.get("/ui/data/" + path); answer.Code != http.StatusNotFound || !strings.Contains(answer.Body.String(), want) {
			t.Errorf("%.40s: %d %s, want %q", path, answer.Code, answer.Body, want)
		}
	}
}

func TestOverviewHoldsOnePageOfWhatIsFound(t *testing.T) {
	var nodes []status.Member
	for i := range 120 {
		nodes = append(nodes, status.Member{Node: fmt.Sprintf("n%03d", i), Link: status.Link{Standing: status.Current}})
	}
	nodes[77].Standing = status.Silent
	fleet := status.BuildFleet(words.Lang{}, nodes, nil, nil, time.Now())
	for query, want := range map[string]string{
		"":             "50 of 120 from 0, 1 needy: n077",
		"from=50":      "50 of 120 from 50, 1 needy: n049",
		"from=9999":    "20 of 120 from 100, 1 needy: n100",
		"from=-1":      "50 of 120 from 0, 1 needy: n077",
		"from=x&q=n11": "10 of 10 from 0, 0 needy: n110",
		"q=z&from=50":  "0 of 0 from 0, 0 needy: ",
		"q=chip":       `0 of 0 from 0, 0 needy: "chip" needs`,
	} {
		values, err := url.ParseQuery(query)
		bustest.Must(t, err)
		o := newOverview(words.Lang{}, fleet, values)
		got := fmt.Sprintf("%d of %d from %d, %d needy: %s", len(o.Rows), o.Found, o.From, o.Needy, o.Refusal)
		if len(o.Rows) > 0 {
			got += o.Rows[0].Node
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q: %s, want %s", query, got, want)
		}
	}
}
