package uplink

import (
	"container/heap"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/hub"
)

// sender is a node with a backlog, whose next window reaches the hub at a time.
type sender struct {
	pace
	at   time.Duration
	left int
}

type senders []*sender

func (s senders) Len() int           { return len(s) }
func (s senders) Less(i, j int) bool { return s[i].at < s[j].at }
func (s senders) Swap(i, j int)      { s[i], s[j] = s[j], s[i] }
func (s *senders) Push(x any)        { *s = append(*s, x.(*sender)) }
func (s *senders) Pop() (x any)      { *s, x = (*s)[:len(*s)-1], (*s)[len(*s)-1]; return x }

// The hub here refuses nothing, so the pauses alone must keep its queue below the 100,000 at which NATS drops writes, and its leader steps down.
func TestAFleetThatComesBackKeepsTheHubBusyAndItsQueueShort(t *testing.T) {
	for _, each := range []time.Duration{50 * time.Microsecond, 500 * time.Microsecond} {
		comeBack(t, each)
	}
}

// comeBack has a hub that takes so long for each write.
func comeBack(t *testing.T, each time.Duration) {
	t.Helper()
	const nodes, backlog = 10_000, 500
	random := rand.New(rand.NewPCG(1, 2))
	var waiting senders
	for i := range nodes {
		waiting.Push(&sender{at: time.Duration(i) * 4 * time.Second / nodes, left: backlog})
	}
	var idleAt, longest time.Duration
	for waiting.Len() > 0 {
		s := heap.Pop(&waiting).(*sender)
		window := min(s.window(), s.left)
		idleAt = max(idleAt, s.at) + time.Duration(window)*each
		longest = max(longest, idleAt-s.at)
		s.answered(idleAt - s.at)
		if s.at, s.left = idleAt+s.rest(random.Float64()), s.left-window; s.left > 0 {
			heap.Push(&waiting, s)
		}
	}
	t.Logf("at most %d writes were queued, and all were done after %v", longest/each, idleAt)
	if queued, least := longest/each, nodes*backlog*each; queued > 100_000 || idleAt > least*3/2 {
		t.Errorf("%d writes were queued, and work of %v took %v", queued, least, idleAt)
	}
}

func TestAHubThatIsFarAwayStillGetsFullWindows(t *testing.T) {
	var p pace
	for range 25 {
		p.answered(2 * slowAnswer)
	}
	if p.window() != hub.WindowWrites {
		t.Errorf("the window has %d writes", p.window())
	}
	if p.answered(time.Millisecond); p.pause != 0 {
		t.Errorf("after a prompt answer the pause is %v", p.pause)
	}
}
