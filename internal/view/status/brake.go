package status

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The two ways to end a [Brake].
const (
	ResumeIsolations  = "npuguard isolations resume"
	IsolationsGoAhead = "npuguard isolations go-ahead"
)

// Brake says that the fleet's isolation limit has been passed, so that rules take no more chips out until a person decides.
type Brake struct {
	Since time.Time `json:"since"` // when it was first known
	Chips int       `json:"chips"` // whose isolation is held back
	Nodes int       `json:"nodes"` // of those chips
}

// HeldBack is what a rule would have done to a chip, but for a [Brake].
type HeldBack struct {
	Code  string         `json:"code"`
	Level Enum[pb.Level] `json:"level"`
	Time  time.Time      `json:"time"` // of the last occurrence behind it
	Text  string         `json:"text"` // such as "isolation for 80E18005"
}

// HeldBackFrom converts a reason that is held back; nil for none.
func HeldBackFrom(l words.Lang, r *pb.Reason) *HeldBack {
	if r == nil {
		return nil
	}
	return &HeldBack{r.GetSpelling(), Of(r.GetLevel()), stamp.Millis(r.GetUpgradeTimeMs()), l.WouldBe(r)}
}

func brakeFrom(s *pb.BrakeState, chips []Chip) *Brake {
	if s.GetSinceMs() == 0 {
		return nil
	}
	held := len(pick.All(chips, func(c Chip) bool { return c.HeldBack != nil }))
	return &Brake{stamp.Millis(s.GetSinceMs()), held, min(held, 1)}
}

// with adds a node's brake to the fleet's. Either may be nil.
func (b *Brake) with(node *Brake) *Brake {
	if b == nil {
		return node
	}
	if node == nil {
		return b
	}
	sum := &Brake{b.Since, b.Chips + node.Chips, b.Nodes + node.Nodes}
	if node.Since.Before(b.Since) {
		sum.Since = node.Since
	}
	return sum
}

// brakeAdvice is for a chip whose isolation waits for a person. The decision is the fleet's, so it is no step of the chip's own.
func brakeAdvice(l words.Lang, c *Chip) []Advice {
	if c.HeldBack == nil {
		return nil
	}
	return []Advice{
		{l.T("The fleet has passed its isolation limit. If a rule or the driver was at fault, mend it, and drop all that is held back:"), ResumeIsolations + ` --reason "..."`},
		{l.T("If the chips are bad, carry it all out:"), IsolationsGoAhead + ` --reason "..."`},
	}
}
