// Package hookrunner runs plugins under time limits. The resetter calls for PreReset, CustomReset and Check;
// the other hooks follow from the journal. The rules are in package core; this package does the running.
package hookrunner

import (
	"context"
	"path/filepath"
	"time"

	"github.com/npuguard/npuguard/hook"
	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/config/webhookbody"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/occasion"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/plugin/pluginrun"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/hookrunner/builtin"
	"github.com/npuguard/npuguard/services/hookrunner/core"
	"github.com/npuguard/npuguard/services/hookrunner/executable"
)

// Config is the hookrunner's settings.
type Config struct {
	ConfigDir string // holds hotResetPluginConfiguration.json
	HooksDir  string // holds the executable plugins
	DryRun    bool   // run no plugin
	// WebhookURLFile holds the URL of the built-in webhook. With none, there is no such plugin.
	WebhookURLFile string
	// OutputBytes and OutputAge bound the files that plugins have saved.
	OutputBytes int64
	OutputAge   time.Duration
	// Driver is what the built-in plugins get.
	Driver hook.Driver
	// OwnProcess says that nothing else runs in this process, so it can adopt and kill the orphans of executables.
	OwnProcess bool
}

// Run runs the hookrunner until the context ends.
func Run(ctx context.Context, opts shell.Options, cfg Config) error {
	return shell.Run(ctx, opts, shell.Spec{
		Role: role.Hookrunner, Ignores: []string{bus.FaultsKind}, // notices need the serial of each fact of the upgrader
		Restore: func(ctx context.Context, sh *shell.Shell, saved *pb.Snapshot) (shell.Service, error) {
			return restore(ctx, sh, cfg, saved.GetHookrunner())
		},
	})
}

func restore(ctx context.Context, sh *shell.Shell, cfg Config, saved *pb.HookrunnerState) (*service, error) {
	if cfg.OwnProcess {
		if err := executable.AdoptOrphans(); err != nil {
			sh.Log.Warn("what leaves a plugin's process group will outlive its hook", "cause", err)
		}
	}
	// Absolute, since an executable plugin runs in another directory.
	hooks, config, own, resetLock := cfg.HooksDir, cfg.ConfigDir, sh.Dir.Service(role.Hookrunner), sh.Dir.ResetLock()
	for _, path := range []*string{&hooks, &config, &own, &resetLock} {
		var err error
		if *path, err = filepath.Abs(*path); err != nil {
			return nil, err
		}
	}
	outputRoot := filepath.Join(own, "output")
	ps := &plugins{
		sh: sh, builtIn: builtin.All(), executables: &executable.Runner{Dir: hooks}, driver: cfg.Driver,
		stateRoot: filepath.Join(own, "plugins"), resetLock: resetLock, failed: wakeup.New(),
		outputRoot: outputRoot, output: pluginrun.NewFolders(outputRoot, cfg.OutputBytes, cfg.OutputAge, sh.Clock),
	}
	s := &service{
		sh: sh, plugins: ps, machine: core.New(core.Config{Node: sh.Bus.Node(), DryRun: cfg.DryRun, Hooks: occasion.Hooks()}, saved),
		replies: map[*pb.RunHooksRequest]chan<- *pb.RunHooksResponse{}, stops: map[*core.Run]context.CancelCauseFunc{},
	}
	s.notifier = core.NewNotifier(s.machine)
	if cfg.WebhookURLFile != "" {
		var err error
		if ps.urlFile, err = filepath.Abs(cfg.WebhookURLFile); err != nil {
			return nil, err
		}
	}
	s.killLeftovers()
	// Read now, for the resets that catching up will bring.
	files := listFiles{config: config, hooks: hooks, urlFile: ps.urlFile}
	now := files.load(loaded{list: saved.GetPlugins(), template: webhookbody.Template(saved.GetWebhookTemplate())})
	s.machine.SetList(nil, nil) // so that every start logs them
	s.adopt(now)

	sh.Go(func(ctx context.Context) error {
		s.followList(ctx, files, now)
		return nil
	})
	sh.Go(func(ctx context.Context) error {
		ps.output.Keep(ctx, sh.Log)
		return nil
	})
	sh.Go(func(ctx context.Context) error { return s.keepRecovering(ctx, cfg.DryRun) })
	return s, bus.RunHooks.Serve(ctx, sh.Bus, s.answer)
}
