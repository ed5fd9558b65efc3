package status

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// SetAside is what stood against a chip of another product than the node has now.
type SetAside struct {
	Name    string    `json:"name"`
	Product string    `json:"product,omitempty"` // empty if only a ConfigMap told of the chip
	Time    time.Time `json:"time"`
	Reasons []Reason  `json:"reasons"`
}

func setAsideFrom(l words.Lang, s *pb.SetAside) SetAside {
	out := SetAside{
		Name: s.GetChipName(), Time: stamp.Millis(s.GetTimeMs()),
		Reasons: List(s.GetReasons(), func(r *pb.Reason) Reason { return ReasonFrom(l, r, nil, nil) }),
	}
	if s.GetProduct() != pb.Product_PRODUCT_UNSPECIFIED {
		out.Product = product.Of(s.GetProduct()).Title
	}
	return out
}
