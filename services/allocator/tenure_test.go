package allocator

import (
	"testing"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestAVerdictFromALostJournalAnswersNoResumption(t *testing.T) {
	r := &resumption{store: "new", sequence: 3}
	for store, want := range map[string]bool{"lost": false, "new": true} {
		verdict := &pb.Snapshot{
			Position: &pb.Position{StoreId: store, Sequence: 900},
			Body:     &pb.Snapshot_Upgrader{Upgrader: &pb.UpgraderState{Adopted: true, Health: &pb.Health{}}},
		}
		if got := r.answeredBy(verdict); got != want {
			t.Errorf("a verdict from the %s journal answers it: %v", store, got)
		}
	}
}
