package plugin

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/breakwater-dev/breakwater/internal/cli/plugin/discover"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
)

func newDiscoverCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discover [POLICY]",
		Short: "Print the dependencies that a policy's pods use with no rule",
		Long: `Print, as YAML to paste into spec.dependencies, the Services and addresses that a
policy's pods have connected to in the last 30 minutes and that no policy of theirs
names. Agents find them in their pods' socket tables. An agent that is too old for
that reports nothing, and the Enforced condition names its pod. This command changes
nothing itself.`,
		Example: `  kubectl breakwater discover checkout
  kubectl breakwater discover -A -o json`,
		Args:              arguments(0, 1),
		ValidArgsFunction: s.completePolicy,
	}
	s.allowAllNamespaces(cmd)
	output := addChoice(cmd, "output", "o", "the format", formatText, formatJSON)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f, err := s.find(cmd, args)
		if err != nil {
			return err
		}
		all := []discover.Additions{}
		for i := range f.policies {
			policy := &f.policies[i]
			pods := policy.Status.Pods
			additions := discover.For(policy)
			switch {
			case len(additions.Dependencies) > 0:
				all = append(all, additions)
			case pods == nil || pods.Connected == 0:
				warn(cmd.ErrOrStderr(), fmt.Sprintf("%s/%s has no connected agent, so nothing is known of its pods: `kubectl breakwater status` gives the cause", policy.Namespace, policy.Name))
			default:
				fmt.Fprintf(cmd.ErrOrStderr(), "%s/%s: no agent reports a connection with no rule.\n", policy.Namespace, policy.Name)
			}
		}
		return write(cmd.OutOrStdout(), output, all, func(screen *display.Screen) {
			for _, additions := range all {
				for _, line := range additions.Lines() {
					screen.Line(display.Plain.Text(line))
				}
			}
		})
	}
	return cmd
}
