package agentcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/breakwater-dev/breakwater/internal/agent/supervisor"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// awaitTimeout and a probe period of 1 s make the 2 s that a pod may be delayed,
// besides its wait for the node installer.
const awaitTimeout = time.Second

func superviseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "supervise",
		Short: "Keep an agent running inside a pod",
	}
	cmd.AddCommand(superviseRunCommand(), superviseAwaitCommand())
	return cmd
}

func superviseRunCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "run [flags of run]",
		Short:              "Start run as a worker, and restart it when it dies or freezes",
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			// Other flags are the worker's to judge: this process must not exit over them.
			flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
			flags.ParseErrorsAllowlist.UnknownFlags = true
			flags.SetOutput(io.Discard)
			admin := adminListenFlag(flags)
			if errors.Is(flags.Parse(args), pflag.ErrHelp) {
				return cmd.Help()
			}
			check, err := supervisor.Endpoint(*admin, "/healthz")
			if err != nil {
				return fmt.Errorf("--admin-listen: %w", err)
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}

			limitThreads()
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
			defer stop()
			supervisor.Supervisor{
				Start: supervisor.Command(self, append([]string{"run"}, args...)...),
				Check: check,
				Log:   slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil)),
			}.Run(ctx)
			return nil
		},
	}
}

func superviseAwaitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "await",
		Short: "Wait briefly for the agent to be ready, then exit 0 either way (the start-up probe)",
		Args:  cobra.NoArgs,
	}
	admin := adminListenFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), awaitTimeout+installer().Wait())
		defer cancel()
		check, err := supervisor.Endpoint(*admin, "/readyz")
		if err == nil {
			err = supervisor.Await(ctx, check)
		}
		if err != nil {
			cmd.PrintErrln("The app starts before the agent is ready:", err)
		}
		return nil
	}
	return cmd
}

func adminListenFlag(flags *pflag.FlagSet) *string {
	return flags.String("admin-listen", fmt.Sprint("127.0.0.1:", agentconfig.AdminPort), "the `address` of the agent's admin port")
}
