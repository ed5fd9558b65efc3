package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/host/healthz"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/metrics"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/page"
)

func hubWebCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "web",
		Short: "Serve the fleet's page and metrics",
		Long: `Web serves the fleet's page at /ui/ and its metrics at /metrics, to anyone who can reach it.
It takes only an observer's credential, which can change nothing. It runs on while the hub is
down, and says so in both.`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	access, logger, loadTLS := hubFlags(flags), option.Log(flags), tlsFlags(flags)
	listen := flags.String("http-listen", "127.0.0.1:11260", "`address` to serve on; port 0 picks a free one")
	cmd.RunE = untilStopped(func() error {
		log, err := logger()
		if err != nil {
			return err
		}
		secure, err := loadTLS()
		if err == nil {
			err = checkAccess(*access, role.Observer, "the web server")
		}
		if err != nil {
			return err
		}
		if *listen == "" {
			return errors.New("--http-listen is empty, so there is nothing to do")
		}
		fleet := nodelink.FollowFleet(cmd.Context(), *access, log)
		// Ready without the hub too: a pod that is not gets no scrape, and the outage would go untold.
		mux := healthz.Handler(waitsForNothing)
		mux.Handle("GET /metrics", metrics.FleetHandler(fleet))
		address, err := healthz.Serve(cmd.Context(), *listen, secure, page.FleetHandler(fleet, mux))
		if err == nil {
			logPlaces(log, "serving the fleet", address, secure)
		}
		return err
	})
	return cmd
}
