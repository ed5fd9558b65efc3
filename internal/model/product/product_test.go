package product_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
)

func TestDetect(t *testing.T) {
	for _, c := range []struct {
		model  string
		board  uint32
		paired bool
		want   string
	}{
		{"Ascend910", 0xB0, true, "A3"}, {"910B3", 0xD3, true, "A3"}, {"Ascend910", 0x30, true, "unknown"},
		{"Ascend950DT", 0x28, false, "A5"},
		{"310P3", 0x97, true, "300I Duo"}, {"310P3", 0x64, false, "310P"}, {"I2", 0x64, false, "310P"},
		{"310B1", 0x44, false, "310B"}, {"Ascend310", 1, true, "310"},
		{"910B4", 0x28, false, "A2"}, {"A2G3", 0x30, false, "A2"},
		{"910B", 0x28, false, "910"}, {"910ProB", 0x20, false, "910"},
		{"A2G", 0x30, false, "unknown"}, {"", 0, false, "unknown"},
	} {
		if have := product.Detect(c.model, c.board, c.paired).Title; have != c.want {
			t.Errorf("%q on board %#x is %s, want %s", c.model, c.board, have, c.want)
		}
	}
}

// node makes cards of perCard chips. On A3, card n is the brother of card n+4.
func node(model string, board uint32, cards, perCard int32) product.Node {
	var n product.Node
	for i := range cards * perCard {
		n.Chips = append(n.Chips, product.Chip{
			ID: npu.ChipID(i), Logic: i, Card: i / perCard, Device: i % perCard, OnCard: perCard,
			Model: model, Board: board, Brother: (i/perCard + 4) % 8,
		})
	}
	return n
}

func TestGroupOfTheLastChip(t *testing.T) {
	edit := func(n product.Node, change func(*product.Chip)) product.Node {
		change(&n.Chips[len(n.Chips)-1])
		return n
	}
	mixed := node("310P3", 0x97, 2, 2)
	mixed.Chips = mixed.Chips[1:]
	mixed.Chips[0].Device, mixed.Chips[0].OnCard = 0, 1
	// Card 2 is out, and the logic ids have closed the gap.
	short := node("910A", 0x20, 5, 1)
	short.Chips = slices.Delete(short.Chips, 2, 3)
	short.Chips[2].Logic, short.Chips[3].Logic = 2, 3
	short.Chips[2], short.Chips[3] = short.Chips[3], short.Chips[2]
	for name, c := range map[string]struct {
		node product.Node
		want string
	}{
		"A2 server without HCCS": {node("910B4", 0x3C, 8, 1), "[7] on 7"},
		"A2 server of four":      {node("910B4", 0x30, 4, 1), "[0 1 2 3] on 3"},
		"A2 with a high logic id": {
			edit(node("910B4", 0x30, 3, 1), func(c *product.Chip) { c.Logic = 9 }), "[0 1 2] on 2",
		},
		"910 with an odd physical id": {
			edit(node("910A", 0x20, 6, 1), func(c *product.Chip) { c.ID = 40 }), "[4 40] on 40",
		},
		"910 with a card missing takes every numbering's block": {short, "[0 1 3 4] on 3"},
		"310 goes by the card":             {node("310", 1, 2, 4), "[4 5 6 7] on 7"},
		"A5 server":                        {edit(node("Ascend950PR", 0x28, 4, 1), func(c *product.Chip) { c.Mainboard = new(uint32(0x20)) }), "[3] on 3"},
		"Atlas 350 of one chip":            {edit(node("Ascend950PR", 0x28, 4, 1), func(c *product.Chip) { c.Mainboard = new(uint32(0x68)) }), "[3] on 3"},
		"Atlas 350 of two":                 {edit(node("Ascend950PR", 0x28, 4, 1), func(c *product.Chip) { c.Mainboard = new(uint32(0x6B)) }), "[0 1 2 3] on 3"},
		"A5 that does not say which it is": {node("Ascend950PR", 0x28, 4, 1), "[0 1 2 3] on 3"},
		"a split chip":                     {edit(node("310P3", 0x64, 2, 1), func(c *product.Chip) { c.VNPUs = 2 }), "[1] on 1"},
		"a chip that may be split":         {edit(node("310P3", 0x64, 2, 1), func(c *product.Chip) { c.VNPUs = product.UnknownVNPUs }), "[] on 1"},
		"a Duo among single cards":         {mixed, "[2 3] on 2"},
		"A3 whose brother is not known": {
			edit(node("Ascend910", 0xB0, 8, 2), func(c *product.Chip) { c.Brother = product.UnknownBrother }), "[] on 15",
		},
		"chips of two products": {edit(node("310P3", 0x64, 2, 1), func(c *product.Chip) { c.Model = "910B3" }), "[] on 1"},
		"a virtual NPU":         {node("310P3vir02", 0x64, 1, 1), "[] on 0"},
	} {
		chips := c.node.Inventory().GetChips()
		last := chips[len(chips)-1]
		if have := fmt.Sprint(last.GetResetGroup(), " on ", last.GetResetTarget()); have != c.want {
			t.Errorf("%s: the group is %s, want %s", name, have, c.want)
		}
		// A cause names no chip by its product's prefix, which custom names replace.
		if cause := last.GetNoGroupCause(); (len(last.GetResetGroup()) == 0) != (cause != "") || strings.Contains(cause, "Ascend") {
			t.Errorf("%s: the cause is %q", name, last.GetNoGroupCause())
		}
	}
}

// A group that lacks a member would let a reset take down a chip that nobody had checked for use.
func TestAMissingChipNeverShrinksAGroup(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole := rapid.SampledFrom([]product.Node{
			node("310", 1, 2, 4), node("310P3", 0x97, 4, 2), node("910A", 0x20, 8, 1), node("910B3", 0x30, 8, 1),
			node("910B2", 0x50, 16, 1), node("Ascend910", 0xB0, 8, 2), node("Ascend950PR", 0x28, 8, 1),
		}).Draw(t, "node")
		shuffled := rapid.Permutation(whole.Chips).Draw(t, "order")
		part := product.Node{Chips: shuffled[:rapid.IntRange(1, len(shuffled)-1).Draw(t, "left")], Missing: 1}
		for _, chip := range part.Inventory().GetChips() {
			want := whole.Inventory().GetChips()[chip.GetId()]
			if !slices.Contains(want.GetResetGroup(), chip.GetId()) || !slices.Contains(want.GetResetGroup(), want.GetResetTarget()) {
				t.Fatalf("chip %d or its target is outside its group: %v", chip.GetId(), want)
			}
			if have := chip.GetResetGroup(); len(have) > 0 && !slices.Equal(have, want.GetResetGroup()) {
				t.Fatalf("chip %d has the group %v, want none or %v", chip.GetId(), have, want.GetResetGroup())
			}
		}
	})
}

func TestTheProductsPageAgreesWithTheTable(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/products.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range append(product.All(), product.Of(0)) {
		row := fmt.Sprintf("| %s | `%s-N` | `%s` | %s | %s | %.0f min |", spec.Title, spec.Prefix, spec.Resource(),
			map[bool]string{true: "events, polling", false: "polling"}[spec.Subscribes],
			map[bool]string{true: "yes", false: "no"}[spec.Network], spec.BootTimeout.Minutes())
		if !strings.Contains(string(page), row) {
			t.Errorf("the page lacks the row %s", row)
		}
	}
}
