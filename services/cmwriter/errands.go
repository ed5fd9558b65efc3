package cmwriter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// errandTimeout bounds one try, in real time. It is short, as a person waits, and a bus that forbids a command never replies.
const errandTimeout = 3 * time.Second

// askAppliers is [Ports.Probe] on the node itself.
func askAppliers(sh *shell.Shell) func(context.Context) (*pb.Presence, error) {
	return func(ctx context.Context) (*pb.Presence, error) {
		p := &pb.Presence{Stamp: sh.Clock.Now().Proto()}
		for _, r := range []role.Role{role.Upgrader, role.Resetter} {
			if status, err := sh.Bus.Probe(ctx, r, errandTimeout); err == nil {
				p.Services = append(p.Services, &pb.Presence_Service{Source: string(r), Running: true, Status: status})
			}
		}
		return p, nil
	}
}

// publish is [Ports.Send] on the node itself.
func publish(conn *bus.Conn) func(context.Context, *pb.Fact) error {
	return func(ctx context.Context, f *pb.Fact) error {
		ctx, cancel := context.WithTimeout(ctx, errandTimeout)
		defer cancel()
		err := conn.Publish(ctx, f)
		if errors.Is(err, bus.ErrDenied) {
			return fmt.Errorf("%w: %w", core.ErrForbidden, err)
		}
		return err
	}
}
