package allocator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/dirwatch"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/access"
	"github.com/npuguard/npuguard/services/allocator/claims"
	"github.com/npuguard/npuguard/services/allocator/deviceplugin"
)

// This file puts DRA's front in charge of the chips.

// Where a DRA driver's sockets are, in kubelet's directory. Huawei's driver makes the same two.
const (
	registryDir     = "plugins_registry"
	registrarSocket = registryDir + "/" + claims.Driver + "-reg.sock"
	serviceSocket   = "plugins/" + claims.Driver + "/dra.sock"
)

// dra is what the service has for Dynamic Resource Allocation.
type dra struct {
	front     claims.Front // nil unless the chips are offered through it
	offer     latest[claims.Offer]
	published latest[claims.Publication]

	// slicesSeen is when a driver last had slices, if kubelet may not have deleted them yet. Only a device plugin sets it.
	slicesSeen latest[*stamp.Stamp]
	// stopReleasing belongs to the loop. It is nil unless the claims that a driver has left are being served.
	stopReleasing func()
}

// openDRA makes the front, or notes that the last run had one.
func (s *service) openDRA(saved *pb.AllocatorState) (err error) {
	if s.cfg.DRA && !s.cfg.DryRun {
		s.dra.published.set(claims.Publication{TaintsDropped: saved.GetTaintsDropped()})
		s.dra.front, err = s.cfg.NewDRAFront(claims.Setting{
			Books: s, Kube: s.cfg.Kube, Node: s.sh.Bus.Node(), Clock: s.sh.Clock, Log: s.sh.Log,
			CDIDir: s.cfg.CDIDir, DevDir: s.cfg.DevDir, HostRoot: s.cfg.HostRoot,
		})
	} else if saved.GetDra() && !s.cfg.DryRun {
		s.dra.slicesSeen.set(new(s.sh.Clock.Now()))
	}
	return err
}

// saveDRA still says DRA while the last slices may stand, so that a restart does not cut the wait for them short.
func (s *service) saveDRA(state *pb.AllocatorState) {
	p, _ := s.dra.published.get()
	seen, _ := s.dra.slicesSeen.get()
	state.Dra, state.TaintsDropped, state.DraProblem = s.dra.front != nil || seen != nil, p.TaintsDropped, p.Problem
}

// offerToClaims serves DRA until that fails or another takes over, and returns why.
func (s *service) offerToClaims(ctx context.Context) error {
	rivals := s.watchForRivals()
	if err := s.clearForClaims(ctx); err != nil {
		return err
	}
	service, err := s.listenForKubelet(serviceSocket)
	if err != nil {
		return err
	}
	defer service.Close() // its file stays: see [tenure]
	if err := s.holdTenure(ctx, []*deviceplugin.Socket{service}, []string{service.Path()}); err != nil {
		return err
	}
	if err := rivals(); err != nil {
		return err
	}
	registrar, err := s.listenForKubelet(registrarSocket)
	if err != nil {
		return err
	}
	defer registrar.Remove() // which tells kubelet that the driver is gone
	ours := []*deviceplugin.Socket{service, registrar}

	var work sync.WaitGroup
	defer s.sockets.set(nil)
	defer work.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	work.Go(func() {
		dirs := []string{filepath.Dir(service.Path()), filepath.Dir(registrar.Path()), s.pluginDir()}
		dirwatch.Watch{Dirs: dirs}.Run(ctx, s.sh.Log, func() {
			if err := cmp.Or(deviceplugin.Check(ours), rivals()); err != nil {
				fail(err)
			}
		})
	})
	registered := wakeup.New()
	work.Go(func() {
		fail(s.dra.front.Serve(ctx, registrar.Listener(), service.Listener(), registered.Raise))
	})
	for ctx.Err() == nil {
		due, cancel := s.sh.Clock.WithTimeout(ctx, noteEvery)
		if wakeup.Wait(due, registered) {
			s.sh.Log.Info("registered with kubelet", "driver", claims.Driver)
			s.sockets.set(ours)
			s.look.Raise()                // it may have restarted
			_ = s.setOfferAwaits(ctx, "") // fails only when the context has ended, and its cause says why
		}
		cancel()
		s.tenure.renew(s.sh.Clock.Now())
	}
	return context.Cause(ctx)
}

func (s *service) listenForKubelet(name string) (*deviceplugin.Socket, error) {
	path, err := filepath.Abs(filepath.Join(s.cfg.KubeletDir, name)) // kubelet is told it
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o750)
	}
	if err != nil {
		return nil, err
	}
	return deviceplugin.Listen(path)
}

// clearForClaims fails while another offers the chips, or may have given out some that the books do not show.
func (s *service) clearForClaims(ctx context.Context) error {
	if err := checkNoDriver(s.driverSockets()); err != nil {
		s.tenure.end()
		return err // and the slices are that driver's
	}
	unfit := cmp.Or(checkNoPlugin(s.pluginSockets()), access.CheckDevDir(s.cfg.DevDir))
	s.tenure.inspectDriver(filepath.Join(s.cfg.KubeletDir, serviceSocket), s.pluginSockets(), filepath.Join(s.pluginDir(), "kubelet.sock"), s.sh.Clock.Now())
	if unfit != nil || !s.tenure.unbroken {
		// Until the ConfigMap is read, a slice may show as sound a chip that is not.
		if err := errors.Join(unfit, s.dra.front.Withdraw(ctx)); err != nil {
			return err
		}
		if err := s.checkPluginGone(ctx); err != nil {
			return err
		}
	}
	return s.dra.front.Recover(ctx)
}

// checkPluginGone fails while the Node still counts a device plugin's chips, or it is not known which pods have them.
func (s *service) checkPluginGone(ctx context.Context) error {
	node, err := s.cfg.Kube.Nodes().Get(ctx, s.sh.Bus.Node())
	if err != nil {
		return fmt.Errorf("read the Node: %w", err)
	}
	names, _ := s.names.get()
	for _, resource := range names.Resources() {
		if count := node.Status.Allocatable[corev1.ResourceName(resource)]; !count.IsZero() {
			return fmt.Errorf("the Node still offers %s", resource)
		}
	}
	_, err = askAfresh(ctx, s, func(*shell.Step) (none struct{}, _ error) {
		if why := s.ledger.Unknown(); why != "" {
			return none, errors.New("it is not known which chips are in use: " + why)
		}
		return none, nil
	})
	return err
}
