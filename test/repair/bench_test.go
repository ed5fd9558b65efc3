//go:build bench

package repair_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/npuguard/npuguard/internal/model/words"
)

//nolint:gochecknoglobals // flags
var (
	seed  = flag.Uint64("seed", 1, "chooses the faults and the jobs")
	nodes = flag.Uint64("nodes", 100, "how many nodes of 8 chips")
)

// TestBenchRepair prints the table of docs/reference/drain.md.
func TestBenchRepair(t *testing.T) {
	fmt.Println("| Group | `--reset-drain` | Chip-hours lost | Of them, work redone | Jobs interrupted for a repair | Fault to return, median | The same, 9 in 10 | A person was needed | Reboots |")
	fmt.Println("|---|---|---|---|---|---|---|---|---|")
	for _, group := range []uint32{8, 2} {
		for _, mode := range drainModes() {
			sum := &tally{endings: map[ending]int{}}
			for node := range *nodes {
				runWeek(t, sum, *seed<<32|node, mode, group)
			}
			if sum.faults == 0 {
				t.Fatal("there was no fault: use more nodes")
			}
			fmt.Printf("| %d | `%s` | %.0f | %.0f | %d | %s | %s | %d | %d |\n", group, words.Enum(mode, "DRAIN_MODE_"),
				(sum.out + sum.redone).Hours(), sum.redone.Hours(), sum.endings[byEviction]+sum.endings[byPerson]+sum.endings[byReboot],
				words.Duration(sum.quantile(50)), words.Duration(sum.quantile(90)), sum.people, sum.reboots)
			t.Logf("%d faults; jobs ended as %v; chips were %.0f%% busy", sum.faults, sum.endings, 100*sum.busy.Hours()/week.Hours()/float64(8**nodes))
		}
	}
}
