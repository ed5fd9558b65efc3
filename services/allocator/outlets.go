package allocator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/services/allocator/access"
	"github.com/npuguard/npuguard/services/allocator/core"
	"github.com/npuguard/npuguard/services/allocator/deviceplugin"
)

// outlets is the resources that are served, each on its socket. They come and go with the offer, and if one fails all begin again.
type outlets struct {
	s          *service
	open       map[core.Outlet]*outlet
	fail       context.CancelCauseFunc
	registered wakeup.Signal
	rivals     func() error // fails once a DRA driver has come
}

type outlet struct {
	sock       *deviceplugin.Socket
	stop       func(why error) // returns once it is served no more
	registered atomic.Bool
}

// offerOnce serves the offer's resources until one of them fails, and returns why.
func (s *service) offerOnce(ctx context.Context) error {
	rivals := s.watchForRivals()
	if err := cmp.Or(access.CheckDevDir(s.cfg.DevDir), s.checkNoSlices()); err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	all := &outlets{s: s, rivals: rivals, open: map[core.Outlet]*outlet{}, fail: fail, registered: wakeup.New()}
	defer all.keepOnly(nil, context.Canceled)
	defer s.sockets.set(nil)
	noteDue := s.sh.Clock.Now().Add(noteEvery)
	for ctx.Err() == nil {
		o, changed := s.offer.get()
		all.keepOnly(o.Outlets(), deviceplugin.ErrWithdrawn)
		if err := all.add(ctx, o); err != nil {
			return err
		}
		all.announce(ctx)
		if now := s.sh.Clock.Now(); now.Until(noteDue) == 0 {
			s.tenure.renew(now)
			noteDue = now.Add(noteEvery)
		}
		due, cancel := s.sh.Clock.WithDeadline(ctx, noteDue)
		select {
		case <-changed:
		case <-all.registered:
		case <-due.Done():
		}
		cancel()
	}
	return context.Cause(ctx)
}

// keepOnly leaves the files of the sockets that it closes: see [tenure].
func (all *outlets) keepOnly(wanted []core.Outlet, why error) {
	for key, o := range all.open {
		if !slices.Contains(wanted, key) {
			o.stop(why)
			_ = o.sock.Close() // the server has closed it, if it ever ran
			delete(all.open, key)
		}
	}
}

// add serves the resources that are new to the offer.
func (all *outlets) add(ctx context.Context, offer core.Offer) error {
	s := all.s
	lacking := pick.All(offer.Outlets(), func(key core.Outlet) bool { return all.open[key] == nil })
	if len(lacking) == 0 {
		return nil
	}
	s.sockets.set(nil)
	dir, prefix := filepath.Join(s.cfg.KubeletDir, "device-plugins"), offer.Inventory.GetNamePrefix()
	paths := deviceplugin.Sockets(dir, prefix)
	s.tenure.inspect(paths, s.sh.Clock.Now())
	for _, path := range paths {
		// Under other names or resources it would still give out the same chips.
		if !slices.ContainsFunc(all.sockets(), func(ours *deviceplugin.Socket) bool { return ours.Path() == path }) {
			if err := deviceplugin.CheckVacant(path); err != nil {
				return err
			}
		}
	}
	for _, key := range lacking {
		sock, err := deviceplugin.Listen(deviceplugin.SocketPath(dir, key.Socket))
		if err != nil {
			return err
		}
		all.open[key] = &outlet{sock: sock, stop: func(error) {}}
	}
	if err := s.holdTenure(ctx, all.sockets(), deviceplugin.Sockets(dir, prefix)); err != nil {
		return err
	}
	for _, key := range lacking {
		all.serve(ctx, all.open[key], deviceplugin.Plugin{Books: s, Resource: key.Resource, Log: s.sh.Log, Registry: filepath.Join(s.cfg.KubeletDir, registryDir), Rivals: all.rivals})
	}
	return nil
}

func (all *outlets) serve(ctx context.Context, o *outlet, plugin deviceplugin.Plugin) {
	ctx, cancel := context.WithCancelCause(ctx)
	done := make(chan struct{})
	o.stop = func(why error) { cancel(why); <-done }
	go func() {
		defer close(done)
		err := plugin.Serve(ctx, o.sock, func() {
			o.registered.Store(true)
			all.registered.Raise()
		})
		if ctx.Err() == nil {
			all.fail(fmt.Errorf("%s: %w", plugin.Resource, err))
		}
	}()
}

func (all *outlets) sockets() []*deviceplugin.Socket {
	return pick.Each(slices.Collect(maps.Values(all.open)), func(o *outlet) *deviceplugin.Socket { return o.sock })
}

// announce says that the chips are on offer, once kubelet has taken every resource.
func (all *outlets) announce(ctx context.Context) {
	for _, o := range all.open {
		if !o.registered.Load() {
			return
		}
	}
	was, _ := all.s.sockets.get()
	if all.s.sockets.set(all.sockets()); was == nil {
		_ = all.s.setOfferAwaits(ctx, "") // fails only when the context has ended, and its cause says why
	}
}
