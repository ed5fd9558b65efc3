package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
)

// OutChip is a chip that no new pod gets, as one row of a fleet's table.
type OutChip struct {
	Node    string        `json:"node"`
	ID      npu.ChipID    `json:"id"`
	Name    string        `json:"name"`
	State   State         `json:"state"`
	Level   Level         `json:"level"`
	Answer  answer.Answer `json:"answer"`
	Words   string        `json:"words,omitempty"` // what the code of Answer means
	Since   time.Time     `json:"since,omitzero"`  // when its cause began, if that is on record
	Jobs    []string      `json:"jobs"`            // the pods and processes that use it
	Next    answer.Next   `json:"next,omitzero"`
	Serial  string        `json:"serial,omitempty"` // of its card
	Stale   bool          `json:"stale,omitzero"`   // this is how it was last known
	Command string        `json:"command"`          // tells more; made of our own words and the node's name alone
}

// Out lists the node's chips that are out, by id.
func (n *Node) Out() (rows []OutChip) {
	for _, c := range n.Chips {
		if !c.Answer.Out {
			continue
		}
		row := OutChip{
			Node: n.Node, ID: c.ID, Name: c.Name, State: c.State, Level: c.Level, Answer: c.Answer, Words: n.Title(c.Answer.Code, ""),
			Since: n.outSince(c), Jobs: c.UsedBy, Next: c.Next, Stale: n.Stale != "", Command: n.Command("why %d", c.ID),
		}
		if c.Part != nil {
			row.Serial = c.Part.Serial
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b OutChip) int { return cmp.Compare(a.ID, b.ID) })
	return rows
}

// outSince goes by the cause, and else by when the chip last left service.
func (n *Node) outSince(c Chip) time.Time {
	switch since := c.since(); {
	case !since.IsZero():
		return since
	case n.Resets.Current.Covers(c.ID):
		return n.Resets.Current.Started
	case c.Answer.Cause == answer.NotBack && n.Resets.Last.Covers(c.ID):
		return n.Resets.Last.Started
	case c.State == InMaintenance && c.Maintenance != nil:
		return c.Maintenance.Since
	case c.Check != nil:
		return c.Check.Since
	case c.Unhealthy:
		return c.staged
	}
	for _, d := range n.Resets.Drains {
		if c.State == Held && d.Held && d.Covers(c.ID) {
			return d.Since
		}
	}
	return c.lapsed
}
