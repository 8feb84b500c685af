package plugin

import (
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/breakwater-dev/breakwater/internal/cli/plugin/recommend"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/traffic"
)

func newRecommendCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recommend POLICY",
		Short: "Print a patch that fits a policy's limits to its traffic",
		Long: `Print a JSON patch that sets each response timeout and bulkhead to twice what the
agents have seen since they started. Run it after the policy has been in Observe
mode through a busy period. It changes nothing itself.`,
		Example: `  kubectl breakwater recommend checkout > patch.yaml
  kubectl patch resiliencepolicy checkout --type json --patch-file patch.yaml`,
		Args:              arguments(1, 1),
		ValidArgsFunction: s.completePolicy,
	}
	var r reader
	r.register(cmd)
	output := addChoice(cmd, "output", "o", "the format", formatYAML, formatJSON)
	minCalls := cmd.Flags().Int("min-calls", recommend.DefaultMinCalls, "the fewest calls on which to base a limit")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if *minCalls < 1 {
			return errors.New("--min-calls must be at least 1")
		}
		if r.found, err = s.find(cmd, args); err != nil {
			return err
		}
		if err := r.findAgents(cmd); err != nil {
			return err
		}
		samples, err := r.read(cmd)
		if err != nil {
			return err
		}
		if unread := traffic.Unread(samples); unread != "" {
			warn(cmd.ErrOrStderr(), unread)
		}
		objects, err := r.client.Related(cmd.Context(), r.pointers(), s.clusterDomain)
		if err != nil {
			return err
		}
		warn(cmd.ErrOrStderr(), objects.Gaps(r.pointers())...)
		recommendation, err := recommend.For(&r.policies[0], objects.Environment(r.scope.Namespace, time.Now()), samples, *minCalls)
		if err != nil {
			return err
		}
		return writeRecommendation(cmd, output, recommendation)
	}
	return cmd
}

func writeRecommendation(cmd *cobra.Command, output *choice, recommendation recommend.Recommendation) error {
	if output.value == formatJSON { // which has no comments
		for _, skipped := range recommendation.Skipped {
			warn(cmd.ErrOrStderr(), "no advice on "+skipped)
		}
		return write(cmd.OutOrStdout(), output, recommendation.Patch(), nil)
	}
	text, err := recommendation.YAML()
	if err == nil {
		_, err = io.WriteString(cmd.OutOrStdout(), text)
	}
	return err
}
