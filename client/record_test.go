package client_test

import (
	"errors"
	"testing"

	"github.com/npuguard/npuguard/client"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestAnObserverReadsTheRecord(t *testing.T) {
	t.Parallel()
	n, c := connect(t)
	n.Publish(role.Resetter, started("a"))
	n.Publish(role.Resetter, started("b"))
	page, err := c.Record(t.Context(), &pb.RecordRequest{NewestFirst: true, Limit: 1})
	if bustest.Must(t, err); !page.GetMore() || page.GetEntries()[0].GetFact().GetId() != "b started" {
		t.Errorf("got %v", page)
	}
	if _, err := c.Record(t.Context(), &pb.RecordRequest{SinceMs: 2, UntilMs: 1}); err == nil {
		t.Error("a time that runs backwards is taken")
	}
	c.Close()
	if _, err := c.Record(t.Context(), &pb.RecordRequest{}); !errors.Is(err, client.ErrClosed) {
		t.Errorf("a closed client gives %v", err)
	}
}
