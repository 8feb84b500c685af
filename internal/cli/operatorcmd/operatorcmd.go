// Package operatorcmd is the command line of breakwater-operator.
package operatorcmd

import (
	"flag"
	"fmt"
	"log/slog"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/breakwater-dev/breakwater/internal/operator"
)

// NewCommand returns the root command, which runs until its context ends.
func NewCommand() *cobra.Command {
	options := operator.DefaultOptions()
	var level slog.Level
	cmd := &cobra.Command{
		Use:           "breakwater-operator",
		Short:         "Deliver ResiliencePolicies to pods and report what their agents see",
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log := logr.FromSlogHandler(slog.NewJSONHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
			ctrl.SetLogger(log)
			klog.SetLogger(log)
			api, err := config.GetConfig()
			if err != nil {
				return fmt.Errorf("find the API server: %w", err)
			}
			return operator.Run(cmd.Context(), api, options)
		},
	}
	options.AddFlags(cmd.Flags())
	cmd.Flags().TextVar(&level, "log-level", slog.LevelInfo, "debug, info, warn or error")
	cmd.Flags().AddGoFlag(flag.Lookup(config.KubeconfigFlagName))
	cmd.AddCommand(nodeInstallerCommand())
	return cmd
}
