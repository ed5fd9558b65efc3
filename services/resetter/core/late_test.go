package core_test

import (
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/resetter/core"
)

func TestAnOrderToALostStateEndsNoPause(t *testing.T) {
	now := stamp.Stamp{Boot: "boot", Uptime: time.Hour, Wall: time.UnixMilli(1_800_000_000_000)}
	for epoch, paused := range map[string]bool{"this": false, "lost": true} {
		m := core.New(core.Config{}, "this", nil)
		m.Fact(now, 1, orders.Order{ID: "pause", Epoch: epoch, Command: &pb.Command{Action: &pb.Command_Pause_{Pause: &pb.Command_Pause{}}}}.Fact(now))
		m.Fact(now, 2, orders.Order{ID: "resume", Epoch: epoch, Command: &pb.Command{Action: &pb.Command_Resume_{Resume: &pb.Command_Resume{}}}}.Fact(now))
		if pause := m.State().GetMemory().GetOwnPause(); (pause != nil) != paused {
			t.Errorf("orders to the %s state leave the pause %v", epoch, pause)
		}
	}
}
