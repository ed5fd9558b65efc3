package words

import (
	"fmt"
	"strings"

	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// VNPUsGone words the fact, without the chip's name.
func VNPUsGone(gone *pb.VnpusGone) string {
	each := pick.Each(gone.GetVnpus(), func(v *pb.Vnpu) string { return fmt.Sprintf("%d (%s)", v.GetId(), v.GetTemplate()) })
	return Count(len(each), "vNPU") + " did not outlive the reset: " + strings.Join(each, ", ")
}
