// Package allocator offers a node's chips to kubelet, knows which pod holds which, and
// fences chips for a reset. The rules are in package core; this package does the talking.
package allocator

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/sentry"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/outage"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/claims"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// maxKubeletDir leaves room for the longest socket name within the 107 bytes of a socket's path.
func (c Config) maxKubeletDir() int {
	if c.DRA {
		return 107 - len("/"+registrarSocket)
	}
	if c.MixedInsert {
		return 107 - len("/device-plugins/Ascend310P-VPro.sock")
	}
	return 107 - len("/device-plugins/Ascend310P.sock")
}

// Config is what the allocator is started with.
type Config struct {
	KubeletDir string
	Kube       *kube.Client // nil if there is no API server
	Volcano    bool         // Volcano chooses the chips
	// DevDir is where the host's /dev is seen. If it is empty, containers get variables for
	// Ascend Docker Runtime in place of device nodes.
	DevDir string
	DryRun bool // learn usage, but offer nothing and patch no pod
	// BlindLimit is how long a chip stays on offer with no fresh verdict; 0 is for ever.
	BlindLimit time.Duration
	// MixedInsert says that each kind of 310P card may have a socket, whose name is longer.
	MixedInsert bool
	// Asked is the division that the allocator is ready to serve. The inventory says which one the node has.
	Asked        unit.Asked
	SoftShareDir string // with soft sharing, the host's directory of each chip's shared memory
	DRA          bool   // offer the chips through Dynamic Resource Allocation
	// SoftShareRoot is the directory under which that one and the host's /etc/enpu are seen.
	SoftShareRoot string
	// Splitter is needed with dynamic vNPU, but for a dry run.
	Splitter driver.Splitter
	// JobFilesDir is where the host's /user is seen. With Volcano, jobs' files are kept there, unless it is empty.
	JobFilesDir string
	SlowNode    bool // give containers the variables of slow-node detection

	// NewDRAFront is needed with DRA, but for a dry run.
	NewDRAFront func(claims.Setting) (claims.Front, error)
	CDIDir      string // with DRA, where the container runtime reads CDI files
	HostRoot    string // with DRA, where the host's driver files are seen
}

// Splits reports whether the allocator makes and destroys vNPUs. Only then does it use the driver.
func (c Config) Splits() bool {
	return c.Asked.Division == pb.Division_DIVISION_DYNAMIC_VNPU && !c.DryRun
}

// Check says what is wrong with the configuration.
func (c Config) Check() error {
	switch {
	case c.KubeletDir == "" || len(filepath.Clean(c.KubeletDir)) > c.maxKubeletDir():
		return fmt.Errorf("--kubelet-dir must be a path of 1 to %d bytes, as it holds sockets", c.maxKubeletDir())
	case c.Volcano && c.Kube == nil:
		return errors.New("--volcano needs the API server, where Volcano leaves its choice of chips: set --kubeconfig")
	case c.DRA && c.Kube == nil:
		return errors.New("--allocation=dra needs the API server, which has the slices and the claims: set --kubeconfig")
	case c.DRA && (c.CDIDir == "" || c.HostRoot == ""):
		return errors.New("--allocation=dra needs a directory in both --cdi-dir and --host-root")
	case c.SlowNode && c.Kube == nil:
		return errors.New("--slow-node needs the API server, which has its ConfigMap: set --kubeconfig")
	}
	return nil
}

// Run runs the allocator until the context ends.
func Run(ctx context.Context, opts shell.Options, cfg Config) error {
	if err := cfg.Check(); err != nil {
		return shell.BadStart(err)
	}
	var feed *podFeed
	return shell.Run(ctx, opts, shell.Spec{
		Role:       role.Allocator,
		Watch:      []role.Role{role.Upgrader, role.Resetter},
		Ignores:    []string{bus.FaultsKind, bus.OutagesKind},
		Undeterred: true,
		Begin:      func(sh *shell.Shell) { feed = startPodFeed(sh, cfg, opts.Node) },
		Restore: func(ctx context.Context, sh *shell.Shell, saved *pb.Snapshot) (shell.Service, error) {
			s := &service{
				cfg: cfg, sh: sh, feed: feed, gate: semaphore.NewWeighted(exclusive), look: wakeup.New(),
				ledger: core.New(core.Config{Volcano: cfg.Volcano, API: cfg.Kube != nil, Shadow: cfg.DryRun, Splits: cfg.Splits()}, saved.GetAllocator()),
				saved:  saved.GetAllocator(), offerAwaits: words.Save("kubelet to take the chips"),
				sentry: sentry.Start(sh, cfg.BlindLimit, saved.GetAllocator().GetDoubts()),
			}
			s.outages = sh.ResumeOutages(outage.OfDoubts(saved.GetAllocator().GetDoubts()))
			s.tenure = loadTenure(filepath.Join(sh.Dir.Service(role.Allocator), "tenure.json"))
			s.evicting, s.rightInDoubt = semaphore.NewWeighted(1), wakeup.New()
			if err := s.openDRA(saved.GetAllocator()); err != nil {
				return nil, err
			}
			s.names.set(s.ledger.Names())
			s.look.Raise()
			s.serveJobs()
			s.openWorkshop()
			sh.Go(s.keepLooking)
			if cfg.Kube != nil {
				sh.Go(s.bookPods)
			}
			if !cfg.DryRun {
				sh.Go(s.keepOffering)
				sh.Go(s.keepAnnotating)
				sh.Go(s.keepCheckingRight)
			}
			return s, errors.Join(bus.Fence.Serve(ctx, sh.Bus, s.fence), bus.Unfence.Serve(ctx, sh.Bus, s.unfence), bus.Evict.Serve(ctx, sh.Bus, s.evict))
		},
	})
}
