package configfile

import (
	"context"
	"testing"
	"time"
)

// On a network file system, an edit from another host raises no event.
func TestFilesAreReadAgainWithoutAnEvent(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	reads := 0
	err := watchAndPoll(ctx, t.TempDir(), time.Millisecond, func() {
		if reads++; reads == 3 {
			cancel()
		}
	})
	if err != nil || reads != 3 {
		t.Errorf("%d reads, and %v", reads, err)
	}
}
