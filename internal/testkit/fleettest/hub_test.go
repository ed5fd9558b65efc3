package fleettest_test

import (
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/fleettest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
)

func TestALoadedHubHasEveryHistoryWhole(t *testing.T) {
	f, h := troubled(), hubtest.Start(t, hubtest.Options{Bulk: true})
	f.Nodes, f.Days = 3, 4
	members := f.Load(t, h)
	source, err := replay.FromHub(t.Context(), h.Client(role.Observer), "", time.Time{}, func(float64) {})
	bustest.Must(t, err)
	defer source.Close()
	if source.Len() != f.Nodes || len(source.Lacks) > 0 {
		t.Fatalf("the hub has %d histories, and lacks %+v", source.Len(), source.Lacks)
	}
	bustest.Must(t, source.Each(t.Context(), func(i int, rec replay.Recording) error {
		r, err := replay.Run(t.Context(), rec, fleettest.Stock(), func(float64) {})
		if truth := members[i].Past.Cost(f.From(), f.To()); !r.Exact || r.Recorded.Isolations != truth.Isolations {
			t.Errorf("%s: the replay says %+v, and the truth is %+v", rec.Node, r, truth)
		}
		return err
	}))
}
