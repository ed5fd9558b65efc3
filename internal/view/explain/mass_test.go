package explain_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

func TestAStormOfMassIsolationsLeavesRoomForTheChips(t *testing.T) {
	var n status.Node
	for code := range 120 {
		n.Mass = append(n.Mass, status.Mass{Code: fmt.Sprintf("%X", 0x90000000+code), Chips: 15, Nodes: 1})
	}
	var out strings.Builder
	explain.Status(term.NewPrinter(&out), &n)
	if text := out.String(); strings.Count(text, "MASS ISOLATION") != 3 || !strings.Contains(text, "117 more codes did the same") {
		t.Errorf("got\n%s", text)
	}
}
