package footprint

import "testing"

func TestOnlyALargeHeapIsCollectedSooner(t *testing.T) {
	t.Parallel()
	for mib, want := range map[uint64]int{0: 100, 128: 100, 256: 50, 600: 33, 1 << 20: 33} {
		if got := growthPercent(mib << 20); got != want {
			t.Errorf("a heap of %d MiB may grow by %d%%, want %d%%", mib, got, want)
		}
	}
}
