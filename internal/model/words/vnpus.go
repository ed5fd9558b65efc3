package words

import (
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// VNPUsGone words the fact, without the chip's name.
func (l Lang) VNPUsGone(gone *pb.VnpusGone) string {
	each := pick.Each(gone.GetVnpus(), func(v *pb.Vnpu) string { return l.F("%d (%s)", v.GetId(), v.GetTemplate()) })
	return l.N(len(each), "%d vNPU did not outlive the reset: %s", "%d vNPUs did not outlive the reset: %s", len(each), l.List(each))
}
