package bus_test

import (
	"context"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestAFactOfANewFamilyReachesAReaderWithNoneAfterIt(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	ctx, cancel := context.WithTimeout(t.Context(), bustest.Patience)
	defer cancel()
	updates, err := n.Conn(role.Upgrader).Follow(ctx, nil)
	bustest.Must(t, err)
	for u := range updates {
		if u == bus.CaughtUp(true) {
			break
		}
	}
	want := &pb.JournalEntry{Sequence: 1, Subject: "switch.later", Fact: &pb.Fact{Id: "new"}}
	_, err = bus.Store(ctx, plainClient(t, n, role.Detector), bus.Subject(bus.JournalIngest, "n", want.GetSubject()), want.GetFact(), nil)
	bustest.Must(t, err)
	if got, _ := (<-updates).(bus.Entry); !proto.Equal(got.JournalEntry, want) {
		t.Errorf("the reader got %v", got)
	}
}
