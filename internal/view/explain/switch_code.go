package explain

import (
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// SwitchCode is what a fault of the switches does, in the words of SwitchInfoCfg.
type SwitchCode struct {
	// These two are absent if there is no table.
	FaultLevel string `json:"faultLevel,omitempty"`
	NodeStatus string `json:"nodeStatus,omitempty"`
	// CutOffPorts is how many such ports of one switch chip separate the node, if they can.
	CutOffPorts int  `json:"cutOffPorts,omitzero"`
	Maskable    bool `json:"maskable"` // a reset of the NPU at the port hides it
}

// DescribeSwitch looks a switch fault's code up. The table may be missing.
func DescribeSwitch(l words.Lang, code switches.Code, table *pb.SwitchTable) Code {
	level, listed := code.Level(table)
	c := Code{Code: code.String(), Title: code.What(l), Listed: listed, Switch: &SwitchCode{Maskable: code.Peer == switches.PeerNPU}}
	if c.Known = listed || c.Title != ""; code.Towards(l) != "" {
		c.Description = l.F("A fault of a switch chip's port towards %s.", code.Towards(l))
	} else {
		c.Description = l.T("A fault of a switch chip.")
	}
	if table != nil {
		c.Switch.FaultLevel, c.Switch.NodeStatus = switches.FaultLevel(level), switches.NodeStatus(level)
	}
	if code.CutsOff() {
		c.Switch.CutOffPorts = switches.CutOffPorts
	}
	return c
}

func switchCode(p *term.Printer, s *SwitchCode, listed bool) {
	if p.Label(p.T("Level")); listed {
		p.Say("%s: the node is %s", s.FaultLevel, s.NodeStatus)
	} else if s.FaultLevel != "" {
		p.Say("%s, as the table does not list it: the node is %s", s.FaultLevel, s.NodeStatus)
	}
	if p.Label(p.T("Rules")); s.CutOffPorts > 0 {
		p.Say("%d or more such ports of one switch chip make the node %s", s.CutOffPorts, switches.UnHealthy)
	}
	if s.Maskable {
		p.Say("it does not count while npuguard resets that NPU")
	}
}
