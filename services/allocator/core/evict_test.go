package core_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// draining is a node whose chips 0 to 2 are held for an hour, as 0 is faulty. Pod a has chip 0, b has 1 and 3, and c has 4.
type draining struct {
	world
	drain   *pb.Drain
	request *pb.EvictRequest
	a, b, c core.Tenant
}

func newDraining(cfg core.Config) *draining {
	d := &draining{a: core.Tenant{Name: "a", UID: "1"}, b: core.Tenant{Name: "b", UID: "2"}, c: core.Tenant{Name: "c", UID: "3"}}
	d.cfg, d.now, d.listing = cfg, stamp.Stamp{Wall: time.Unix(1e9, 0)}, core.Listing{"a": {0}, "b": {1, 3}, "c": {4}}
	d.pods = map[string]*core.Pod{"a": {Name: "a", Uid: "1"}, "b": {Name: "b", Uid: "2"}, "c": {Name: "c", Uid: "3"}}
	d.start(nil)
	d.ledger.Listed(d.now, d.listing)
	end := d.now.Add(time.Hour)
	d.drain = &pb.Drain{Group: []uint32{0, 1, 2}, EvictMs: 1, UntilMs: end.Wall.UnixMilli(), HoldLapses: end.Proto()}
	d.request = &pb.EvictRequest{Group: []uint32{2, 1, 0}, Faulty: []uint32{0}, Deadline: d.now.Add(2 * time.Hour).Proto()}
	return d
}

func (d *draining) publish() { d.ledger.SetResetter(&pb.ResetterState{Drains: []*pb.Drain{d.drain}}) }

func TestOnlyAWholeHeldGroupIsFreed(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*draining)
		want   error
	}{
		"held":             {func(*draining) {}, nil},
		"dry run":          {func(d *draining) { *d = *newDraining(core.Config{API: true, Shadow: true}) }, core.ErrShadow},
		"no deadline":      {func(d *draining) { d.request.Deadline = nil }, core.ErrLate},
		"late":             {func(d *draining) { d.request.Deadline = d.now.Proto() }, core.ErrLate},
		"lapsed":           {func(d *draining) { d.now = d.now.Add(time.Hour) }, core.ErrNotHeld},
		"not held":         {func(d *draining) { d.drain.HoldLapses = nil }, core.ErrNotHeld},
		"held, not evicts": {func(d *draining) { d.drain.EvictMs = 0 }, core.ErrNotHeld},
		"part of it":       {func(d *draining) { d.request.Group = []uint32{0, 1} }, core.ErrNotHeld},
		"more than it":     {func(d *draining) { d.request.Group = []uint32{0, 1, 2, 4} }, core.ErrNotHeld},
		"no chips":         {func(d *draining) { d.request.Group = nil }, core.ErrNotHeld},
	} {
		d := newDraining(core.Config{API: true})
		c.change(d)
		d.publish()
		if err := d.ledger.MayEvict(d.now, d.request); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestWhoIsEvicted(t *testing.T) {
	type pairs = map[string]string
	for name, c := range map[string]struct {
		change func(*draining)
		want   string // the evictees, and how the obstacles begin
	}{
		"all on the group":     {func(*draining) {}, "[a b]"},
		"exempt outside it":    {func(d *draining) { d.c.Controller = "DaemonSet" }, "[a b]"},
		"a Job's":              {func(d *draining) { d.b.Controller = "Job" }, "[a b]"},
		"a DaemonSet's":        {func(d *draining) { d.b.Controller = "DaemonSet" }, "[] b: it belongs to a DaemonSet"},
		"static":               {func(d *draining) { d.b.Annotations = pairs{"kubernetes.io/config.mirror": ""} }, "[] b: it is a static pod"},
		"never":                {func(d *draining) { d.b.Annotations = pairs{"npuguard.io/evict": "never"} }, "[] b: it is annotated"},
		"Volcano's":            {func(d *draining) { d.a.Labels = pairs{"fault-scheduling": "force"} }, "[] a: it holds a faulty chip, and its label fault-scheduling=force leaves"},
		"nobody's":             {func(d *draining) { d.a.Labels = pairs{"fault-scheduling": "off"} }, "[] a: it holds a faulty chip, and its label fault-scheduling=off asks"},
		"Volcano's neighbour":  {func(d *draining) { d.b.Labels = pairs{"fault-scheduling": "force"} }, "[a b]"},
		"faulty elsewhere":     {func(d *draining) { d.b.Labels, d.unhealthy[3] = pairs{"fault-scheduling": "force"}, true; d.judge() }, "[] b: it holds a faulty chip"},
		"leaving":              {func(d *draining) { d.a.Leaving, d.a.Controller, d.a.Grace = true, "DaemonSet", -time.Minute }, "[b]"},
		"stuck leaving":        {func(d *draining) { d.a.Leaving, d.a.Grace = true, -time.Hour }, "[] a: it is being deleted"},
		"ended":                {func(d *draining) { d.a.Ended, d.a.Leaving, d.a.Grace = true, true, -time.Hour }, "[b]"},
		"slower than the hold": {func(d *draining) { d.a.Grace = 2 * time.Hour }, "[] a: its grace period"},
		"unlisted":             {func(d *draining) { d.a = core.Tenant{} }, "[] a: kubelet lists it"},
		"a namesake":           {func(d *draining) { d.a.UID = "4"; d.ledger.SetPod("a", &core.Pod{Name: "a", Uid: "4"}) }, "[] a: kubelet lists it"},
		"an unseen namesake":   {func(d *draining) { d.a.UID = "4" }, "[] a: kubelet lists it"},
		"just given out":       {func(d *draining) { _, _ = d.ledger.Grant(d.now, []unit.ID{2}) }, "[] : a chip of the group has just been given"},
		"kubelet is silent":    {func(d *draining) { d.ledger.NotListed("down") }, "[] : it is not known who holds the group: kubelet"},
		"the watch is down":    {func(d *draining) { d.ledger.PodsUnwatched() }, "[] : it is not known who holds the group: the allocator"},
	} {
		d := newDraining(core.Config{API: true})
		c.change(d)
		d.publish()
		evictees, obstacles := d.ledger.Evictees(d.now, d.request, []core.Tenant{d.a, d.b, d.c})
		got := fmt.Sprint(pick.Each(evictees, func(t core.Tenant) string { return t.Name }))
		for _, o := range obstacles {
			got += " " + o.GetPod() + ": " + o.GetDetail()
		}
		if !strings.HasPrefix(got, c.want) || len(evictees) > 0 && len(obstacles) > 0 {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// The dry runs and the count together pass just those sets of pods that could all be evicted, one after the other.
func TestBudgetsAllowAllOrNone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var evictees []core.Tenant
		budgets := make([]core.Budget, rapid.IntRange(0, 3).Draw(t, "budgets"))
		for i := range budgets {
			budgets[i] = core.Budget{Name: fmt.Sprint(i), Allowed: rapid.IntRange(0, 3).Draw(t, "allowed"), UnreadyFree: rapid.Bool().Draw(t, "free")}
		}
		for n := range rapid.IntRange(1, 5).Draw(t, "pods") {
			state := rapid.IntRange(0, 3).Draw(t, "state")
			evictees = append(evictees, core.Tenant{Name: fmt.Sprint(n), Pending: state == 3, Ready: state < 2})
			for i := range budgets {
				if rapid.Bool().Draw(t, "covered") {
					budgets[i].Covers = append(budgets[i].Covers, fmt.Sprint(n))
				}
			}
		}
		// evict is the API server's rule.
		evict := func(pod core.Tenant, budgets []core.Budget) bool {
			var over []*core.Budget
			for i, b := range budgets {
				if slices.Contains(b.Covers, pod.Name) {
					over = append(over, &budgets[i])
				}
			}
			if pod.Pending || len(over) == 0 || len(over) == 1 && !pod.Ready && over[0].UnreadyFree {
				return true
			}
			over[0].Allowed--
			return len(over) == 1 && over[0].Allowed >= 0
		}
		passes, allGo, live := true, true, slices.Clone(budgets)
		order := core.GuardedFirst(evictees, budgets)
		for _, pod := range order {
			passes = passes && evict(pod, slices.Clone(budgets)) && core.BudgetObstacle(pod, evictees, budgets) == ""
			allGo = allGo && evict(pod, live)
		}
		if passes != allGo || len(order) != len(evictees) {
			t.Fatalf("the rehearsal passes: %t; all of %v can go: %t", passes, order, allGo)
		}
	})
}
