package configfile

import (
	"context"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// On a network file system, an edit from another host raises no event.
func TestFilesAreReadAgainWithoutAnEvent(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	reads := 0
	watchPaths(ctx, slices.Values([]string{filepath.Join(t.TempDir(), RulesName)}), time.Millisecond, func() {
		if reads++; reads == 3 {
			cancel()
		}
	})
	if reads != 3 {
		t.Errorf("%d reads", reads)
	}
}
