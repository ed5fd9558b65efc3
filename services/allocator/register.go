package allocator

import (
	"context"
	"path/filepath"
	"time"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
	"github.com/npuguard/npuguard/services/allocator/deviceplugin"
)

// The wait before another try doubles between these two, in real time.
const (
	leastPause = 50 * time.Millisecond
	mostPause  = time.Second
)

// keepOffering registers with kubelet once there is a verdict, and again whenever that is undone.
func (s *service) keepOffering(ctx context.Context) error {
	var said string
	for backoff := retry.Doubling(leastPause, mostPause); retry.Pause(ctx, backoff.NextBackOff()); {
		o, ok := s.offer.await(ctx, func(o core.Offer) bool { return o.Inventory != nil })
		if !ok {
			return ctx.Err()
		}
		began := time.Now()
		err := s.offerOnce(ctx, o.Inventory)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if time.Since(began) > mostPause {
			backoff.Reset()
			said = ""
		}
		why := words.Valid(err.Error())
		if why != said {
			said = why
			s.sh.Log.Warn("the chips are not on offer", "cause", err)
		}
		if err := s.setOfferAwaits(ctx, "kubelet to take the chips: "+why); err != nil {
			return err
		}
	}
	return nil
}

// setOfferAwaits also has kubelet asked for its pods, since it may have stopped or started.
func (s *service) setOfferAwaits(ctx context.Context, what string) error {
	return s.sh.Do(ctx, func(*shell.Step) {
		if s.offerAwaits != what {
			s.offerAwaits = what
			s.look.Raise()
		}
	})
}

// offerOnce serves one registration, and returns why it ended.
func (s *service) offerOnce(ctx context.Context, inventory *pb.Inventory) error {
	if err := deviceplugin.CheckDevDir(s.cfg.DevDir); err != nil {
		return err
	}
	path := filepath.Join(s.cfg.KubeletDir, "device-plugins", inventory.GetNamePrefix()+".sock")
	s.tenure.inspect(path, s.sh.Clock.Now())
	sock, err := deviceplugin.Listen(path)
	if err != nil {
		return err
	}
	defer sock.Close() // its file stays: see [tenure]
	stopNoting, err := s.holdTenure(ctx, sock)
	if err != nil {
		return err
	}
	defer stopNoting()
	defer s.socket.set(nil)
	return deviceplugin.Plugin{Books: s, Inventory: inventory, DevDir: s.cfg.DevDir, Log: s.sh.Log}.Serve(ctx, sock, func() {
		s.socket.set(sock)
		_ = s.setOfferAwaits(ctx, "") // fails only when the context has ended, and Serve says why
	})
}

func (s *service) Variables(ctx context.Context) map[string]string {
	return s.jobs.slowNode.Variables(ctx)
}

func (s *service) Offer() (core.Offer, <-chan struct{}) { return s.offer.get() }
