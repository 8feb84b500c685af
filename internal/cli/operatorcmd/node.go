package operatorcmd

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/breakwater-dev/breakwater/internal/node"
)

func nodeInstallerCommand() *cobra.Command {
	var options node.Options
	cmd := &cobra.Command{
		Use:   "node-installer --node NAME",
		Short: "Load the capture rules into this node's injected pods (run by the DaemonSet in config/node)",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.NodeName == "" {
				return errors.New("--node is required")
			}
			log := slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
			klog.SetSlogLogger(log)
			api, err := rest.InClusterConfig()
			if err != nil {
				return fmt.Errorf("find the API server: %w", err)
			}
			return node.Run(cmd.Context(), api, options, log)
		},
	}
	cmd.Flags().StringVar(&options.NodeName, "node", "", "the `name` of this node")
	cmd.Flags().StringVar(&options.ProcDir, "proc", "/host/proc", "the `folder` where the node's /proc is mounted")
	return cmd
}
