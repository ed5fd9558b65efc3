package uplink

import (
	"context"

	"github.com/npuguard/npuguard/internal/hub"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// RecordSink lets a test stand between the node and the hub.
type RecordSink = recordSink

// StartRecorder is a start of the bus, with the progress that is in the file. It returns what forwards once.
// Each save of the progress goes through around.
func StartRecorder(path string, page func(context.Context, *pb.RecordRequest) (*pb.RecordResponse, error),
	sink RecordSink, around func(func() error) error,
) (forward func(context.Context) error, err error) {
	r := &recorder{page: page, sink: sink, save: func(p progress) error { return around(func() error { return p.write(path) }) }}
	r.pace.caughtUp(hub.WindowWrites)
	r.saved, err = readProgress(path)
	return func(ctx context.Context) error {
		r.pace.pause = 0 // the test says when to try again
		if err := r.look(ctx); err != nil {
			return err
		}
		return r.send(ctx)
	}, err
}
