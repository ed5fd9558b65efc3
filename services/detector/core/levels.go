package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// levelsPatience is how long an A5 chip's first levels are awaited. It outlasts the boot of a chip.
const levelsPatience = 5 * time.Minute

// awaitLevels gives up on levels that do not come. A pod's rank entry waits for them, and its job holds chips meanwhile.
func (l *listing) awaitLevels(inventory *pb.Inventory, now stamp.Stamp) {
	if slices.ContainsFunc(inventory.GetChips(), (*pb.Chip).GetLevelsPending) {
		if l.pendingSince = cmp.Or(l.pendingSince, now); now.Sub(l.pendingSince) < levelsPatience {
			return
		}
	}
	l.pendingSince = stamp.Stamp{}
	for _, chip := range inventory.GetChips() {
		chip.LevelsPending = false
	}
}
