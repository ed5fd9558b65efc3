package explain

import (
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// These let other layouts name things as this one does.

// ChipName gives the chip's number if the node has no such chip.
func ChipName(n *status.Node, id npu.ChipID) string { return name(n, id) }

// State is a state in its colour, in English.
func State(s status.State) term.Cell { return state(new(term.Printer), s) }

// ByOrder ends a sentence about a reset with who ordered it, if anybody did.
func ByOrder(r *status.Reset) string { return byOrder(new(term.Printer), "", r) }
