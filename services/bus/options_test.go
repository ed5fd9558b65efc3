package bus

import "testing"

// No kill can show a missing sync, as the kernel still has what was written.
func TestEveryWriteIsSyncedBeforeItIsAcknowledged(t *testing.T) {
	if !options(Config{}, 0, nil).SyncAlways {
		t.Error("a power cut would lose acknowledged writes")
	}
}
