package footprint

import (
	"os"
	"slices"
	"testing"

	"github.com/prometheus/procfs"
)

func TestOnlyWhatCanBeReadAgainIsUnmapped(t *testing.T) {
	const smaps = `00402000-00e1a000 r-xp 00002000 fe:00 7     /opt/my tools/npuguard
Rss:  1440 kB
Anonymous:     0 kB
00e1a000-01a02000 r--p 00a1a000 fe:00 7     /opt/my tools/npuguard
Anonymous:     0 kB
01a02000-01a03000 r--p 01602000 fe:00 7     /opt/my tools/npuguard
Anonymous:     4 kB
01a03000-01a88000 rw-p 01603000 fe:00 7     /opt/my tools/npuguard
Anonymous:     0 kB
7f8983359000-7f898337f000 r--s 00000000 00:05 9     /dev/davinci_manager
Anonymous:     0 kB
`
	if got, want := untouched(smaps, "/opt/my tools/npuguard"), []region{{0x402000, 0xe1a000}, {0xe1a000, 0x1a02000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestThisProgramsCodeIsFoundAndRunsOnAfterwards(t *testing.T) {
	self, err := procfs.Self()
	if err != nil {
		t.Fatal(err)
	}
	path, _ := self.Executable()
	maps, _ := self.ProcMaps()
	code := slices.IndexFunc(maps, func(m *procfs.ProcMap) bool { return m.Pathname == path && m.Perms.Execute })
	unmapCode()
	smaps, _ := os.ReadFile("/proc/self/smaps")
	if got := untouched(string(smaps), path); code < 0 || !slices.Contains(got, region{maps[code].StartAddr, maps[code].EndAddr}) {
		t.Errorf("the code of %s is not among %x", path, got)
	}
}
