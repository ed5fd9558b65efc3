package unit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestWhatTheHardwareMakesOfTheFlags(t *testing.T) {
	dynamic := unit.Asked{Division: pb.Division_DIVISION_DYNAMIC_VNPU}
	shares := unit.Asked{Division: pb.Division_DIVISION_SHARES, Shares: 4}
	soft := unit.Asked{Division: pb.Division_DIVISION_SOFT_SHARES, Shares: unit.MaxShares}
	for _, c := range []struct {
		asked            unit.Asked
		product          pb.Product
		cores, vnpus     uint32
		singleDie        bool
		refused, ignored string
	}{
		{asked: dynamic, product: pb.Product_PRODUCT_310P, cores: 8, vnpus: 2},
		{asked: dynamic, product: pb.Product_PRODUCT_A3, cores: 24},
		{asked: dynamic, product: pb.Product_PRODUCT_300I_DUO, cores: 8, refused: "300I Duo"},
		{asked: dynamic, product: pb.Product_PRODUCT_A5, cores: 32, refused: "A5"},
		{asked: dynamic, product: pb.Product_PRODUCT_A2, refused: "has not told"},
		{asked: dynamic, product: pb.Product_PRODUCT_A2, cores: 37, refused: "8 to 36"},
		{asked: shares, product: pb.Product_PRODUCT_310B},
		{asked: shares, product: pb.Product_PRODUCT_300I_DUO},
		{asked: shares, product: pb.Product_PRODUCT_310P, vnpus: 1, refused: "the-chip has some"},
		{asked: shares, product: pb.Product_PRODUCT_A2, vnpus: 1, ignored: "A2"},
		{asked: soft, product: pb.Product_PRODUCT_A2, vnpus: 1, refused: "the-chip has some"},
		{asked: soft, product: pb.Product_PRODUCT_310P, refused: "on-chip memory"},
		{asked: soft, product: pb.Product_PRODUCT_A5},
		{asked: soft, product: pb.Product_PRODUCT_A3, refused: "--single-die"},
		{asked: soft, product: pb.Product_PRODUCT_A3, singleDie: true},
	} {
		bare := &pb.Inventory{Product: c.product, AiCores: c.cores, Chips: []*pb.Chip{{Name: "the-chip", Vnpus: c.vnpus}}}
		inventory := c.asked.Apply(bare, c.singleDie)
		o, title := inventory.GetOffering(), fmt.Sprintf("%+v", c)
		says := func(text, part string) bool {
			return text == "" && part == "" || part != "" && strings.Contains(text, part) && strings.HasPrefix(text, unit.Flag(c.asked.Division))
		}
		want := c.asked
		if c.ignored != "" {
			want = unit.Asked{}
		}
		if !says(o.GetRefused(), c.refused) || !says(o.GetIgnored(), c.ignored) || (unit.Asked{Division: o.GetDivision(), Shares: o.GetShares()}) != want {
			t.Errorf("%s gave %v", title, o)
		}
		if bare.GetOffering() != nil || (unit.Asked{}).Apply(inventory, false).GetOffering() != nil {
			t.Errorf("%s: an offering outlives its flags", title)
		}
		if same, none := c.asked.Unmet(inventory), (unit.Asked{}).Unmet(inventory); same != "" || (none == "") != (c.ignored != "") {
			t.Errorf("%s: an allocator with the same flags is told %q, and one with none %q", title, same, none)
		}
	}
}
