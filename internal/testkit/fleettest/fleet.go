// Package fleettest makes up the past of a fleet from a seed, with the truth that no journal tells.
//
// Each node runs the upgrader's real core, on a clock that jumps from event to event. The chips, the jobs, the resetter
// and the person on call are played. A seed gives the same bad chips, and the same moments at which a fault may strike,
// under every policy. So two policies can be compared on one world.
package fleettest

import (
	"cmp"
	"fmt"
	"iter"
	"runtime"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Chips is how many chips a node has. They are an A2's, and all go down in a reset of one.
const Chips = 8

// Day is the unit of a fleet's length and rates.
const Day = 24 * time.Hour

// Fleet describes a fleet. With only Nodes and Days set, jobs come and go and no chip faults.
type Fleet struct {
	Seed        uint64
	Nodes, Days int
	Start       time.Time  // zero for 2026-01-05, at midnight UTC
	Policy      *pb.Policy // nil for [Stock]

	// Noise is how many harmless faults a node has in a day. Each ends by itself within seconds.
	Noise      float64
	NoiseCodes []npu.Code // nil for [NoiseCodes]

	// Strikes is how many harmful faults hit a busy node's chips in a day, by chance. Each ends its job, and lasts until a reset.
	Strikes      float64
	HarmfulCodes []npu.Code // nil for [HarmfulCodes]
	Stubborn     float64    // the share of harmful faults that outlive their first reset

	// Bad is the share of chips that go bad, each at a moment of its own. One harmful code then recurs on the chip.
	Bad      float64
	BadEvery time.Duration // the mean time between those faults under a job; 0 for 18 hours

	// Idle is how often a chip faults without a job, from 0 for never to 1 for as often as with one.
	// Noise comes to a chip in service in any case.
	Idle float64
	// EvictAfter is how long a group is held for a reset before its jobs are evicted; 0 for 10 minutes.
	EvictAfter time.Duration
	// Attend is how long a chip is out before a person comes, who replaces a bad part and releases a sound one. With 0 nobody does.
	Attend time.Duration
}

// Node is the past of one node. Its messages share parts, so clone one before changing it.
type Node struct {
	Name     string
	StoreID  string
	Journal  []*pb.JournalEntry // with sequences from 1
	State    *pb.UpgraderState  // at the end
	Resetter *pb.ResetterState  // at the end, with only its hold or reset
	Usage    *pb.Usage          // at the end
	End      stamp.Stamp
	Bad      []BadChip

	costs []booking
}

// BadChip is a planted one.
type BadChip struct {
	Chip     npu.ChipID
	Code     npu.Code
	Since    time.Time
	Replaced time.Time // zero if it is still in its slot
}

// From is when the nodes' journals begin.
func (f Fleet) From() time.Time {
	return cmp.Or(f.Start, time.Date(2026, time.January, 5, 0, 0, 0, 0, time.UTC))
}

// To is when they end.
func (f Fleet) To() time.Time { return f.From().Add(time.Duration(f.Days) * Day) }

// Name returns the name of the i-th node.
func Name(i int) string { return fmt.Sprintf("sim-%04d", i) }

// Node runs the i-th node, which depends on no other.
func (f Fleet) Node(i int) *Node {
	n := boot(f.withDefaults(), i)
	n.run(f.To().Sub(f.From()))
	n.tellVerdict(true) // so that the record vouches for the last hour
	n.State, n.End = n.upgrader.State(), n.now
	return n.Node
}

// All gives the nodes in order. It runs a few ahead on other cores, and keeps none.
func (f Fleet) All() iter.Seq[*Node] {
	f = f.withDefaults()
	return func(yield func(*Node) bool) {
		var coming []chan *Node
		defer func() {
			for _, c := range coming {
				<-c
			}
		}()
		for i := 0; i < f.Nodes || len(coming) > 0; {
			for ; i < f.Nodes && len(coming) < runtime.GOMAXPROCS(0); i++ {
				c := make(chan *Node, 1)
				go func(i int) { c <- f.Node(i) }(i)
				coming = append(coming, c)
			}
			n := <-coming[0]
			if coming = coming[1:]; !yield(n) {
				return
			}
		}
	}
}

func (f Fleet) withDefaults() Fleet {
	if f.Policy == nil {
		f.Policy = Stock()
	}
	if f.NoiseCodes == nil {
		f.NoiseCodes = NoiseCodes()
	}
	if f.HarmfulCodes == nil {
		f.HarmfulCodes = HarmfulCodes()
	}
	f.BadEvery, f.EvictAfter = cmp.Or(f.BadEvery, 18*time.Hour), cmp.Or(f.EvictAfter, 10*time.Minute)
	return f
}
