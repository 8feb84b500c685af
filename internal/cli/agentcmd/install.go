package agentcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/breakwater-dev/breakwater/internal/agent/capture"
	"github.com/breakwater-dev/breakwater/internal/agent/destination"
	"github.com/breakwater-dev/breakwater/internal/agent/resolve"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// installTimeout bounds how long install-capture may delay a pod.
const installTimeout = 5 * time.Second

// installer says who loads this pod's capture rules.
func installer() capture.Installer {
	if os.Getenv(agentconfig.InstallerVariable) == agentconfig.InstallerNode {
		return capture.NodeInstaller
	}
	return capture.InitContainer
}

func installCaptureCommand() *cobra.Command {
	var rules capture.Rules
	// A failed init container would keep the pod from starting.
	giveUp := func(cmd *cobra.Command, err error) error {
		cmd.PrintErrln("Capture is not installed, so this pod's connections go direct:", err)
		return nil
	}
	cmd := &cobra.Command{
		Use:   "install-capture --uid UID [--exempt-uid UID]...",
		Short: "Load the nftables rules for transparent capture (run by the init container)",
		Long: `Load the nftables rules for transparent capture into this network namespace.

The rules divert nothing until an agent running as --uid leases addresses. The
API server named by KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT is exempt.
The exit status is always 0, so that a pod starts even where capture cannot work.`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return giveUp(cmd, fmt.Errorf("unexpected argument %q", args[0]))
			}
			if !cmd.Flags().Changed("uid") {
				return giveUp(cmd, errors.New("--uid is required"))
			}
			if err := installCapture(cmd.Context(), rules); err != nil {
				return giveUp(cmd, err)
			}
			cmd.Println("Capture is installed for UID", rules.AgentUID)
			return nil
		},
	}
	cmd.Flags().Uint32Var(&rules.AgentUID, "uid", 0, "the agent's `UID`, which no other process in the pod may have")
	cmd.Flags().Func("exempt-uid", "a `UID` whose connections are never captured, such as a mesh sidecar's (repeatable)", func(text string) error {
		uid, err := strconv.ParseUint(text, 10, 32)
		rules.ExemptUIDs = append(rules.ExemptUIDs, uint32(uid))
		return err
	})
	cmd.SetFlagErrorFunc(giveUp)
	return cmd
}

// installCapture turns even a hang or a panic into an error.
func installCapture(ctx context.Context, rules capture.Rules) (err error) {
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	if rules.APIServer, err = destination.APIServer(ctx, resolve.New(nil)); err != nil {
		return fmt.Errorf("exempt the API server: %w", err)
	}

	done := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- fmt.Errorf("panic: %v", cause)
			}
		}()
		done <- capture.Install(rules)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("wait for the kernel: %w", ctx.Err())
	}
}
