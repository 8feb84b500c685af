package agentcmd

import (
	"fmt"
	"log/slog"
	"math"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/breakwater-dev/breakwater/internal/agent"
	"github.com/breakwater-dev/breakwater/internal/agent/source"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Serve calls in this process",
		Example: `  kubectl-breakwater render -f policy.yaml > agent.json
  breakwater-agent run --config agent.json --proxy-listen 127.0.0.1:14301`,
		Args: cobra.NoArgs,
	}
	var (
		options agent.Options
		from    source.Options
	)
	flags := cmd.Flags()
	from.AddFlags(flags)
	admin := adminListenFlag(flags)
	flags.StringVar(&options.ProxyListen, "proxy-listen", "", "serve callers that obey HTTP_PROXY on this loopback `address`")
	flags.BoolVar(&options.Capture, "capture", false, "lease the policies' targets in the table that install-capture loaded")
	reserved := flags.UintSlice("reserved-ports", nil, "`ports` that belong to the app, and are never taken as a localPort")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, port := range *reserved {
			if port == 0 || port > math.MaxUint16 {
				return fmt.Errorf("--reserved-ports: %d is not a port", port)
			}
			options.ReservedPorts = append(options.ReservedPorts, uint16(port))
		}
		options.AdminListen, options.StateDir = *admin, from.StateDir
		options.Audit = from.StateDir == agentconfig.StateDir // which only the injector mounts
		options.Installer = installer()
		limitThreads()

		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
		defer stop()
		log := slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
		a, err := agent.New(options, log)
		if err != nil {
			return err
		}
		configuration, err := source.Open(from, newTrimmed(a), log)
		if err != nil {
			a.Close()
			return err
		}
		var following sync.WaitGroup
		defer following.Wait()
		following.Go(func() {
			configuration.Run(ctx)
			stop() // a second signal ends the process at once
		})
		a.Run(ctx)
		return nil
	}
	return cmd
}
