package replay

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

func TestASpoolGivesEachTrackBackFromMemoryAndFromItsFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	s, noise := &spool{held: spoolMemory - 4*blockBytes}, rand.NewChaCha8([32]byte{})
	defer s.close()
	var tracks [3]track
	var want [3][][]byte
	for i := range 600 {
		entry := make([]byte, i*i%5000)
		_, _ = noise.Read(entry)
		want[i%3] = append(want[i%3], entry)
		bustest.Must(t, s.add(&tracks[i%3], entry[:len(entry)/2], entry[len(entry)/2:]))
	}
	for i := range tracks {
		bustest.Must(t, s.flush(&tracks[i]))
		var got [][]byte
		bustest.Must(t, s.read(&tracks[i], []span{{0, 1}, {2, 50}, {120, 200}}, func(_ int, e []byte) error { got = append(got, slices.Clone(e)); return nil }))
		if !slices.EqualFunc(got, slices.Concat(want[i][:1], want[i][2:50], want[i][120:]), bytes.Equal) {
			t.Errorf("track %d came back changed", i)
		}
	}
	if left, _ := os.ReadDir(dir); s.written == 0 || len(s.tail) == 0 || len(left) > 0 {
		t.Errorf("it wrote %d bytes, has %d to write, and left %v", s.written, len(s.tail), left)
	}

	t.Setenv("TMPDIR", filepath.Join(dir, "none"))
	if err := (&spool{held: spoolMemory}).add(&track{}, nil, make([]byte, blockBytes)); !isSpoolError(err) {
		t.Errorf("with nowhere to write: %v", err)
	}
}
