package plugin

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/breakwater-dev/breakwater/internal/cli/plugin/lint"
)

func newLintCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lint -f FILE",
		Short: "Check policies without a cluster, and advise on them",
		Long: `Check policies by the API server's own validation code and the operator's, and
advise on what is valid but probably not meant. It checks ServicePolicies and
ResilienceDefaults too, and applies them, with any Services and Namespaces, to the
policies. No cluster is needed, and objects of other kinds are skipped.
It exits with 2 if a policy has an error.`,
		Example: `  kubectl breakwater lint -f policies/
  helm template ./chart | kubectl breakwater lint --strict -f -`,
		Args: arguments(0, 0),
	}
	in := s.addInput(cmd)
	output := addOutput(cmd)
	strict := cmd.Flags().Bool("strict", false, "exit with 2 on advice too")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		set, faults, err := in.files.read(cmd.InOrStdin(), s.fileNamespace())
		if err != nil {
			return err
		}
		objects, err := in.relatedTo(cmd, set)
		if err != nil {
			return err
		}
		warn(cmd.ErrOrStderr(), objects.Gaps(set.ResiliencePolicies())...)
		report := lint.Check(set, faults, objects, time.Now())
		err = write(cmd.OutOrStdout(), output, report, report.Show)
		if err == nil && (report.Count(lint.Error) > 0 || *strict && len(report.Findings) > 0) {
			return errFindings
		}
		return err
	}
	return cmd
}
