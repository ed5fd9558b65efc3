package answer

import (
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// KeepsOut reports whether no new pod gets a chip while the reason stands. That is so at more levels than those that list it.
func KeepsOut(r *pb.Reason) bool { return npu.Code(r.GetCode()).KeepsOut(r.GetLevel()) }
