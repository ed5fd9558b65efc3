package allocator

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/services/allocator/claims"
	"github.com/npuguard/npuguard/services/allocator/deviceplugin"
)

// This file keeps a chip from being offered by a device plugin and by a DRA driver at once.

const (
	// sliceLife is a little more than the 30 s for which kubelet keeps the slices of a driver that has gone.
	sliceLife = 35 * time.Second
	// releaseLinger lets kubelet read the answer for the last claim, in real time. It could not ask again.
	releaseLinger = time.Second
	// releaseSocket is not named for the driver, as it offers nothing.
	releaseSocket = registryDir + "/npuguard-release-reg.sock"
)

func (s *service) pluginDir() string { return filepath.Join(s.cfg.KubeletDir, "device-plugins") }

// pluginSockets lists those that any device plugin has made for the chips.
func (s *service) pluginSockets() []string {
	o, _ := s.offer.get()
	return deviceplugin.Sockets(s.pluginDir(), o.Inventory.GetNamePrefix())
}

// driverSockets lists those on which any DRA driver for the chips registers.
func (s *service) driverSockets() []string {
	return deviceplugin.Sockets(filepath.Join(s.cfg.KubeletDir, registryDir), claims.Driver)
}

// rivalSockets lists those that our front does not look after itself.
func (s *service) rivalSockets() []string {
	if s.dra.front == nil {
		return s.driverSockets()
	}
	return append(slices.DeleteFunc(s.driverSockets(), func(path string) bool { return filepath.Base(path) == filepath.Base(registrarSocket) }), s.pluginSockets()...)
}

func firstServed(sockets []string) string {
	return pick.First(sockets, func(path string) bool { return deviceplugin.CheckVacant(path) != nil })
}

func checkNoPlugin(sockets []string) error {
	return errors.Join(pick.Each(sockets, deviceplugin.CheckVacant)...)
}

func checkNoDriver(sockets []string) error {
	if path := firstServed(sockets); path != "" {
		return fmt.Errorf("another DRA driver serves %s: stop it, or use --dry-run beside it", path)
	}
	return nil
}

// watchForRivals returns a check that fails once a rival has made a socket. It goes by the file, which is there before it answers.
func (s *service) watchForRivals() (check func() error) {
	before := lastMade(s.rivalSockets())
	return func() error {
		if lastMade(s.rivalSockets()) > before {
			return errors.New("another device plugin or DRA driver has made a socket for the chips")
		}
		return nil
	}
}

// checkNoSlices fails while a DRA driver serves, or its slices may still stand.
func (s *service) checkNoSlices() error {
	now := s.sh.Clock.Now()
	if err := checkNoDriver(s.driverSockets()); err != nil {
		s.dra.slicesSeen.set(&now)
		return err
	}
	if seen, _ := s.dra.slicesSeen.get(); seen != nil && now.Sub(*seen) < sliceLife {
		return errors.New("the chips were offered through DRA, and kubelet takes 30 s to delete the slices")
	}
	s.dra.slicesSeen.set(nil)
	return nil
}

// planReleases lets the pods of claims end on a node that has gone back to the device plugin. It
// waits until that is on offer: while any driver is registered, kubelet keeps the old slices.
func (s *service) planReleases() {
	due := s.dra.front == nil && !s.cfg.DryRun && s.offerAwaits == "" && s.ledger.HasResourceClaims()
	if stop := s.dra.stopReleasing; stop != nil && !due {
		stop()
		s.dra.stopReleasing = nil
	} else if stop == nil && due {
		needed, stop := context.WithCancel(context.Background())
		s.dra.stopReleasing = func() { time.AfterFunc(releaseLinger, stop) }
		s.sh.Go(func(ctx context.Context) error {
			defer context.AfterFunc(ctx, stop)()
			s.keepReleasing(needed)
			return nil
		})
	}
}

func (s *service) keepReleasing(ctx context.Context) {
	for said := false; ; said = true {
		socket, err := s.listenForKubelet(releaseSocket)
		if err == nil {
			err = claims.ServeReleases(ctx, socket.Listener(), s)
			socket.Remove()
		}
		if !said && ctx.Err() == nil {
			s.sh.Log.Warn("pods that have claims cannot end, as kubelet finds no driver to unprepare them", "cause", err)
		}
		if !retry.Pause(ctx, mostPause) {
			return
		}
	}
}
