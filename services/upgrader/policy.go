package upgrader

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/configfile"
	"github.com/npuguard/npuguard/internal/policy"
	"github.com/npuguard/npuguard/internal/shell"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// watchPolicy puts the configuration in the journal whenever it differs from the one last put there.
func (s *service) watchPolicy(ctx context.Context, cfg Config) error {
	var last *pb.Policy
	if err := s.sh.Do(ctx, func(*shell.Step) { last = cmp.Or(s.offered, s.core.Policy()) }); err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	first := true
	err := configfile.Watch(ctx, cfg.ConfigDir, func() {
		loaded := policy.Load(cfg.ConfigDir, last)
		if err := policy.Usable(cfg.ConfigDir, loaded); err != nil {
			fail(shell.BadStart(err))
			return
		}
		loaded.DuoFailsTogether = cfg.DuoFailsTogether
		changed := !proto.Equal(loaded, last)
		if changed || first {
			logPolicy(s.sh.Log, loaded)
		}
		if last, first = loaded, false; changed {
			// It fails only when the service is stopping.
			_ = s.sh.Do(ctx, func(step *shell.Step) {
				s.offered = loaded
				step.Publish(&pb.Fact{Body: &pb.Fact_Policy{Policy: loaded}})
			})
		}
	})
	return errors.Join(err, context.Cause(ctx))
}
