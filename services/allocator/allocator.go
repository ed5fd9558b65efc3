// Package allocator offers a node's chips to kubelet, knows which pod holds which, and
// fences chips for a reset. The rules are in package core; this package does the talking.
package allocator

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/role"
	"github.com/npuguard/npuguard/internal/shell"
	"github.com/npuguard/npuguard/internal/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// maxKubeletDir leaves room for the longest socket name within the 107 bytes of a socket's path.
const maxKubeletDir = 107 - len("/device-plugins/Ascend310P.sock")

// Config is what the allocator is started with.
type Config struct {
	KubeletDir string
	Kube       *kube.Client // nil if there is no API server
	Volcano    bool         // Volcano chooses the chips
	// DevDir is where the host's /dev is seen. If it is empty, containers get variables for
	// Ascend Docker Runtime in place of device nodes.
	DevDir string
	DryRun bool // learn usage, but offer nothing and patch no pod
}

// Check says what is wrong with the configuration.
func (c Config) Check() error {
	switch {
	case c.KubeletDir == "" || len(filepath.Clean(c.KubeletDir)) > maxKubeletDir:
		return fmt.Errorf("--kubelet-dir must be a path of 1 to %d bytes, as it holds sockets", maxKubeletDir)
	case c.Volcano && c.Kube == nil:
		return errors.New("-volcanoType needs the API server, where Volcano leaves its choice of chips: set --kubeconfig")
	}
	return nil
}

// Run runs the allocator until the context ends.
func Run(ctx context.Context, opts shell.Options, cfg Config) error {
	if err := cfg.Check(); err != nil {
		return shell.BadStart(err)
	}
	return shell.Run(ctx, opts, shell.Spec{
		Role:  role.Allocator,
		Watch: []role.Role{role.Upgrader, role.Resetter},
		Restore: func(ctx context.Context, sh *shell.Shell, saved *pb.Snapshot) (shell.Service, error) {
			s := &service{
				cfg: cfg, sh: sh, resources: chipResources(), gate: semaphore.NewWeighted(exclusive), look: make(chan struct{}, 1),
				ledger: core.New(core.Config{Volcano: cfg.Volcano, API: cfg.Kube != nil, Shadow: cfg.DryRun}, saved.GetAllocator()),
				saved:  saved.GetAllocator(), plugin: "kubelet to take the chips",
			}
			s.lookSoon()
			sh.Go(s.keepLooking)
			if cfg.Kube != nil {
				sh.Go(s.followPods)
			}
			if !cfg.DryRun {
				sh.Go(s.keepOffering)
				sh.Go(s.keepAnnotating)
			}
			return s, errors.Join(bus.Fence.Serve(ctx, sh.Bus, s.fence), bus.Unfence.Serve(ctx, sh.Bus, s.unfence))
		},
	})
}

type service struct {
	cfg       Config
	sh        *shell.Shell
	resources []string // that count chips

	// gate is held exclusively from a question to kubelet until its answer is booked, and shared by
	// grants. So no grant falls between the two, and the fence and Allocate each see all that the other did.
	gate        *semaphore.Weighted
	look        chan struct{}
	offer       latest[offer]
	chores      latest[chores]
	podsChanged latest[struct{}]
	socket      latest[*socket] // set while kubelet takes its chips from us

	// These belong to the loop.
	ledger   *core.Ledger
	saved    *pb.AllocatorState
	retell   bool
	lookedAt *stamp.Stamp // nil while a look is on its way
	plugin   string       // what the device plugin waits for
}

// offer is what kubelet should be told.
type offer struct {
	inventory *pb.Inventory
	devices   []core.Device
}

func (s *service) Fact(*shell.Step, *pb.Fact) {}

func (s *service) Gap(*shell.Step) { s.retell = true }

func (s *service) Peer(_ *shell.Step, p *pb.Snapshot) {
	switch body := p.GetBody().(type) {
	case *pb.Snapshot_Upgrader:
		s.ledger.SetHealth(body.Upgrader.GetHealth())
	case *pb.Snapshot_Resetter:
		s.ledger.SetResetter(body.Resetter)
	}
}

func (s *service) Save(snapshot *pb.Snapshot) {
	snapshot.Body = &pb.Snapshot_Allocator{Allocator: s.ledger.State()}
}

func (s *service) Decide(step *shell.Step) (waitingFor []string) {
	now := step.Now()
	lapsed, due := s.ledger.LapseFences(now)
	for _, id := range lapsed {
		s.sh.Log.Warn("lifted a fence that the resetter has forgotten", "reset", id)
	}
	for _, t := range due {
		step.WakeAt(t)
	}
	// kubelet is told without waiting for the write: the verdict is on disk already, and Allocate has the last word.
	s.updateOffer()
	s.updateChores()
	s.planLook(step, now)

	usage, changed := s.ledger.TellUsage()
	if changed || s.retell {
		s.retell = false
		step.Publish(&pb.Fact{Body: &pb.Fact_Usage{Usage: usage}})
	}
	if state := s.ledger.State(); !proto.Equal(state, s.saved) {
		s.saved = state
		step.Changed()
	}

	if s.ledger.Inventory() == nil {
		waitingFor = append(waitingFor, "the upgrader's verdict")
	} else if !s.cfg.DryRun && s.plugin != "" {
		waitingFor = append(waitingFor, s.plugin)
	}
	if !s.ledger.Informed() {
		waitingFor = append(waitingFor, "the pods of this node")
	} else if usage.GetUnknown() != "" {
		waitingFor = append(waitingFor, "usage: "+usage.GetUnknown())
	}
	return waitingFor
}

func (s *service) updateOffer() {
	if s.ledger.Inventory() == nil || !s.ledger.Informed() {
		return
	}
	old, _ := s.offer.get()
	o := offer{s.ledger.Inventory(), s.ledger.Devices()}
	if !slices.Equal(o.devices, old.devices) || o.inventory.GetResource() != old.inventory.GetResource() {
		s.offer.set(o)
	}
}

// The two ways to hold the gate.
const (
	shared    int64 = 1
	exclusive int64 = math.MaxInt32
)

// locked runs work with the gate held.
func (s *service) locked(ctx context.Context, hold int64, work func() error) error {
	if err := s.gate.Acquire(ctx, hold); err != nil {
		return fmt.Errorf("the allocator is held up by kubelet or the bus: %w", err)
	}
	defer s.gate.Release(hold)
	return work()
}

// ask runs a question on the loop, and returns its answer once all that it did is saved.
func ask[T any](ctx context.Context, sh *shell.Shell, question func(*shell.Step) (T, error)) (T, error) {
	var answer, none T
	var refusal error
	if err := sh.Do(ctx, func(step *shell.Step) { answer, refusal = question(step) }); err != nil {
		return none, fmt.Errorf("the allocator cannot save its state: %w", err)
	}
	return answer, refusal
}

// pause waits in real time, which paces I/O, and reports whether to go on.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
