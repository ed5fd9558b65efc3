package validate

import (
	"maps"
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/switches"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// switchCodesPerRow is fewer than [codesPerRow], as they are longer.
const switchCodesPerRow = 2

func switchLevels(table *pb.SwitchTable) (view []levelCodesView) {
	if table == nil {
		return nil
	}
	codes := slices.Sorted(maps.Keys(table.GetLevels()))
	for _, level := range slices.Backward(switches.Levels()) {
		view = append(view, levelCodesView{switches.FaultLevel(level), pick.All(codes, func(code string) bool { return table.GetLevels()[code] == level })})
	}
	return view
}
