//go:build chaos

package chaos

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

// The first start after an upgrade finds neither a seal nor a reserve.
func TestChaosASoundStoreOpensWithNoRoomForACopy(t *testing.T) {
	clk, err := clock.NewTest(filepath.Join(t.TempDir(), "clock"))
	bustest.Must(t, err)
	n := bustest.Attach(t, "n", statedir.Dir(smallDisk(t)), clk)
	n.StartBus()
	const count, room = 40, 10 << 20
	for range count {
		n.Publish(role.Resetter, &pb.Fact{Body: &pb.Fact_ResetBlocked{ResetBlocked: &pb.ResetBlocked{Detail: strings.Repeat(" ", 900<<10)}}})
	}
	n.StopBus()
	folder := n.Dir.Service(role.Bus)
	bustest.Must(t, errors.Join(os.Remove(filepath.Join(folder, "seal")), os.Truncate(filepath.Join(folder, "reserve"), room)))
	(&world{t: t, Node: &rig.Node{Node: n}}).fill()
	bustest.Must(t, os.Remove(filepath.Join(folder, "reserve")))

	n.StartBus()
	defer n.StopBus()
	if got := len(n.Facts("")); got != count {
		t.Errorf("the journal holds %d of %d entries", got, count)
	}
}
