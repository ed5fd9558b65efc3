//go:build bench

package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// realBacklog is a fact every six seconds, so that a real node's live faults have much to queue behind.
	realBacklog = 600
	// leastLive keeps the first faults, which wait for their node to connect, from being the median.
	leastLive = 3 * realNodes
)

// cutOff kills the hub's servers, and gives each node the facts of an hour. In that time the cmwriter would step down.
func (w *world) cutOff() {
	w.stopWriter()
	w.leave()
	for i := range hubSize {
		w.hub.Kill(i)
	}
	noise := w.lesson.noise
	for _, m := range w.mimics {
		for i := range *fleetBacklog {
			m.write(noise[i%len(noise)])
		}
	}
	clk, err := clock.Open()
	bustest.Must(w.t, err)
	for _, n := range w.real {
		for i := range realBacklog {
			n.Publish(role.Detector, &pb.Fact{Stamp: clk.Now().Proto(), Body: noise[i%len(noise)].GetBody()})
		}
	}
}

// liveFault is one that came while the backlog drained.
type liveFault struct {
	unhealthy int
	began     time.Time
}

// comeBack starts the hub and a cmwriter, and has all nodes dial it at once. Until the last has caught up, each real node has a fault
// a second after its last is written.
func (w *world) comeBack() {
	restarted := time.Now()
	for i := range hubSize {
		w.hub.Restart(i)
	}
	w.hub.Retry("the hub to be back", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, err := w.observer.End(ctx)
		return err
	})
	w.add(figure{what: "return: the hub's start after a kill", unit: "s", value: time.Since(restarted).Seconds()})
	w.tellTroubles()

	w.startWriter()
	began, connect := time.Now(), w.links(false)
	for _, m := range w.mimics {
		connect(m)
	}
	var delays []time.Duration
	var drained time.Duration
	behind, live := slices.Clone(w.mimics), make([]liveFault, realNodes)
	w.await("the backlog to drain", func() bool {
		for len(behind) > 0 && behind[0].caughtUp() {
			behind = behind[1:]
			drained = time.Since(began)
		}
		waiting := false
		for i, n := range w.real {
			f := &live[i]
			at, written := w.written.since(n.Name, f.unhealthy)
			if written && !f.began.IsZero() {
				delays, f.began = append(delays, at.Sub(f.began)), time.Time{}
			}
			switch {
			case !written:
				waiting = true
			case len(behind) == 0 && len(delays) >= leastLive || time.Since(at) < writeGap:
			case f.unhealthy == chipsOfANode:
				for chip := range npu.ChipID(chipsOfANode) {
					bustest.Must(w.t, n.Chips.Clear(chip, needsReset))
				}
				f.unhealthy = 0
			default:
				f.began = time.Now()
				bustest.Must(w.t, n.Chips.Raise(npu.ChipID(f.unhealthy), needsReset))
				f.unhealthy, waiting = f.unhealthy+1, true
			}
		}
		return len(behind) == 0 && !waiting && len(delays) >= leastLive
	})
	w.add(figure{what: "return: until every simulated node has caught up", unit: "s", value: drained.Seconds(), linear: true})
	w.add(figure{what: "return: live faults meanwhile", value: float64(len(delays))})
	w.add(figure{what: "return: driver's event to ConfigMap, median", unit: "ms", value: ms(percentile(delays, 50)), most: 1000})
	w.add(figure{what: "return: the same, the slowest", unit: "ms", value: ms(slices.Max(delays))})
	w.tellTroubles()
}

// checkJournal compares the hub's journal with each node's own.
func (w *world) checkJournal() {
	want := map[string]uint64{}
	for _, m := range w.mimics {
		want[m.name] = m.write()
	}
	w.await("the simulated nodes' last facts", func() bool { return !slices.ContainsFunc(w.mimics, func(m *mimic) bool { return !m.caughtUp() }) })
	ids := map[string][]string{}
	for _, n := range w.real {
		for _, f := range n.Facts("") {
			ids[n.Name] = append(ids[n.Name], f.GetId())
		}
		want[n.Name] = uint64(len(ids[n.Name]))
		w.await("the last facts of "+n.Name, func() bool {
			p, err := w.observer.Probe(w.t.Context(), n.Name)
			return err == nil && p.GetJournalForwarded() >= want[n.Name]
		})
	}
	var have map[string]uint64
	var misplaced int
	w.hub.Retry("the hub's journal", func(ctx context.Context) error {
		have, misplaced = map[string]uint64{}, 0
		return w.observer.Scan(ctx, "", 0, func(e hub.Forwarded, _ float64) error {
			f, err := bus.Decode[*pb.Fact](e.Fact)
			at := have[e.Node]
			if own := ids[e.Node]; e.Sequence != at+1 || at < uint64(len(own)) && own[at] != f.GetId() {
				misplaced++
			}
			have[e.Node] = e.Sequence
			return err
		})
	})
	var all, lost uint64
	for node, last := range want {
		all, lost = all+last, lost+last-min(have[node], last)
	}
	if lost > 0 || misplaced > 0 {
		w.t.Errorf("of %d facts, the hub lacks %d at the ends of journals, and %d do not follow the one before", all, lost, misplaced)
	}
	w.add(figure{what: "return: facts of all nodes", value: float64(all)})
	w.add(figure{what: "return: those at the hub once and in order", unit: "%", value: 100 * (1 - (float64(lost)+float64(misplaced))/float64(all)), least: 100})
}
