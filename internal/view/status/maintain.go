package status

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Unmaintainable returns why the node cannot be given a command to maintain; "" if it can.
func (n *Node) Unmaintainable() string {
	if n.maintains {
		return ""
	}
	return "the node's upgrader is of a version that knows no maintenance: upgrade it first"
}

// Maintenance is a person's order to give a chip to no new job. A faulty chip may be in one too.
type Maintenance struct {
	Who   string    `json:"who"`
	Why   string    `json:"why,omitempty"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

func maintenanceFrom(m *pb.Maintenance) *Maintenance {
	if m == nil {
		return nil
	}
	return &Maintenance{m.GetWho(), m.GetWhy(), stamp.Millis(m.GetSinceMs()), stamp.Millis(m.GetUntilMs())}
}

// MaintainedUntil returns when the first chip leaves its maintenance, if all are in one; else zero.
func (n *Node) MaintainedUntil() (first time.Time) {
	for _, c := range n.Chips {
		if c.Maintenance == nil {
			return time.Time{}
		}
		if first.IsZero() || c.Maintenance.Until.Before(first) {
			first = c.Maintenance.Until
		}
	}
	return first
}
