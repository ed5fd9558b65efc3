package serve

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/plugin/plugindriver"
	"github.com/npuguard/npuguard/internal/plugin/pluginrun"
	"github.com/npuguard/npuguard/services/hookrunner"
)

func hookrunnerService() Service {
	return Service{
		Role:  role.Hookrunner,
		Port:  11276,
		Short: "Run plugins before, during and after each reset",
		Long: `The hookrunner runs the plugins that hotResetPluginConfiguration.json lists, one at a time
and each under a time limit, and writes how each ended to the journal. A plugin is built in,
an executable of its name in --hooks-dir, or a program on the bus. An edit of the file
applies from the next reset. With no file, outbandReset and resetRecord are on.`,
		Bind: bindHookrunner,
	}
}

func bindHookrunner(flags *pflag.FlagSet) Prepare {
	configDir, dryRun, driver := option.ConfigDir(flags), option.DryRun(flags), option.Driver(flags)
	hooksDir := option.HooksDir(flags)
	mebibytes := flags.Uint32("hook-output-mib", pluginrun.DefaultMaxBytes>>20, "`size` in MiB past which the oldest files that plugins saved are deleted")
	age := flags.Duration("hook-output-age", pluginrun.DefaultMaxAge, "`age` at which the files that plugins saved are deleted")
	urlFile := flags.String("webhook-url-file", "", "`file` that holds the URL to which the built-in plugin webhook posts")
	return func(opts shell.Options) (Runner, error) {
		if strings.Contains(*urlFile, "://") { // not quoted, as it is a secret
			return nil, errors.New("--webhook-url-file is a URL: put that in a file, and name the file")
		}
		if *hooksDir == "" {
			return nil, errors.New("--hooks-dir is empty: name a directory, which need not exist")
		}
		if *mebibytes == 0 {
			return nil, errors.New("--hook-output-mib is 0: allow at least 1")
		}
		if *age < time.Minute {
			return nil, fmt.Errorf("--hook-output-age is %s: allow at least 1m", *age)
		}
		chips, err := worker.New(driver(opts.Dir))
		if err != nil {
			return nil, err
		}
		return func(ctx context.Context, opts shell.Options) error {
			defer chips.Close()
			return hookrunner.Run(ctx, opts, hookrunner.Config{
				ConfigDir: *configDir, HooksDir: *hooksDir, DryRun: *dryRun, OwnProcess: true, WebhookURLFile: *urlFile,
				OutputBytes: int64(*mebibytes) << 20, OutputAge: *age, Driver: plugindriver.New(chips),
			})
		}, nil
	}
}
