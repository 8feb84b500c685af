package plugin

import (
	"reflect"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/status"
)

func newStatusCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [POLICY]",
		Short: "Show each dependency's breaker, and what is not enforced",
		Long: `Show each dependency's breaker and why it is in that state, any override, and what
is not enforced, with the cure. Policies that need attention come first.`,
		Example: `  kubectl breakwater status -A
  kubectl breakwater status checkout -w
  kubectl breakwater status checkout --check`,
		Args:              arguments(0, 1),
		ValidArgsFunction: s.completePolicy,
	}
	s.allowAllNamespaces(cmd)
	output := addOutput(cmd)
	watch := cmd.Flags().BoolP("watch", "w", false, "go on to print each policy whenever it changes")
	check := cmd.Flags().Bool("check", false, "exit with 2 unless every policy is ready and enforced, with no breaker open")
	cmd.MarkFlagsMutuallyExclusive("watch", "check")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *watch {
			return watchStatus(cmd, s, args, output)
		}
		f, err := s.find(cmd, args)
		if err != nil {
			return err
		}
		called := s.called(cmd, f.client, needingCalled(f)...)
		warn(cmd.ErrOrStderr(), called.Unread...)
		report := status.Of(f.policies, called, time.Now())
		err = write(cmd.OutOrStdout(), output, report, report.Show)
		if err == nil && *check && (report.Unhealthy() > 0 || len(report.Policies) == 0) {
			return errFindings
		}
		return err
	}
	return cmd
}

// needingCalled returns the policies whose report depends on the Services that they call.
func needingCalled(f found) []*v1alpha1.ResiliencePolicy {
	return slices.DeleteFunc(f.pointers(), func(policy *v1alpha1.ResiliencePolicy) bool { return !status.NeedsCalled(policy) })
}

func revisionsOf(policies []*v1alpha1.ResiliencePolicy) (revisions []string) {
	for _, policy := range policies {
		revisions = append(revisions, policy.Status.Revision)
	}
	return revisions
}

func watchStatus(cmd *cobra.Command, s *session, args []string, output *choice) error {
	client, scope, err := s.connect(args)
	if err != nil {
		return err
	}
	var last status.Report
	var called *related.Objects
	var readAt []string
	return client.Watch(cmd.Context(), scope, func(policies []v1alpha1.ResiliencePolicy) error {
		earlier := last
		// A change of a Service or an override changes a revision, and most changes of status do not.
		needing := needingCalled(found{policies: policies})
		if revisions := revisionsOf(needing); called == nil || !slices.Equal(revisions, readAt) {
			first := called == nil
			called = s.called(cmd, client, needing...)
			readAt = revisions
			if first {
				warn(cmd.ErrOrStderr(), called.Unread...)
			}
		}
		last = status.Of(policies, called, time.Now())
		if reflect.DeepEqual(earlier.Policies, last.Policies) {
			return nil
		}
		return write(cmd.OutOrStdout(), output, last, func(screen *display.Screen) {
			if earlier.Policies == nil {
				last.Show(screen)
			} else {
				last.ShowChanges(screen, earlier)
			}
		})
	})
}
