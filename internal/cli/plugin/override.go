package plugin

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/override"
)

// switcher is what the commands that change overrides share.
type switcher struct {
	found
	// subject is a dependency, "dependency/route" or all.
	subject string
	wait    bool
	timeout time.Duration
}

func (w *switcher) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&w.wait, "wait", false, "return once every connected agent has the change")
	cmd.Flags().DurationVar(&w.timeout, "timeout", 30*time.Second, "the longest that --wait waits")
}

func newOverrideCommand(s *session, verb string, state agentconfig.OverrideState, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   verb + " POLICY DEPENDENCY[/ROUTE]|all",
		Short: short,
		Long: short + `. The override is an annotation on
the policy, which Argo CD and Flux leave alone. Each agent ends it by its own clock.`,
		Example:           fmt.Sprintf("  kubectl breakwater %s checkout reviews --for 1h --wait\n  kubectl breakwater %[1]s checkout payments/quote", verb),
		Args:              arguments(2, 2),
		ValidArgsFunction: s.completeWithin(override.Subjects),
	}
	var w switcher
	w.register(cmd)
	length := cmd.Flags().Duration("for", 30*time.Minute, "how long the override lasts")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if *length < time.Second {
			return errors.New("--for must be at least 1s; `reset` ends an override")
		}
		if w.found, err = s.find(cmd, args); err != nil {
			return err
		}
		policy := &w.policies[0]
		w.subject = args[1]
		until := time.Now().Add(*length).Round(time.Second).UTC()
		change, err := override.Set(policy, w.subject, agentconfig.Override{State: state, Until: until})
		if err != nil {
			return err
		}
		return w.apply(cmd, change,
			display.Bold.Textf("%s is %s for %s, until %s.", w.title(), display.Forced(state), display.Duration(*length), until.Format(time.RFC3339)),
			display.Plain.Text(override.Effect(policy, w.subject, state)))
	}
	return cmd
}

func newResetCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "reset POLICY [DEPENDENCY[/ROUTE]]",
		Short:             "End the overrides of a route or a dependency, or all of a policy's",
		Example:           "  kubectl breakwater reset checkout reviews",
		Args:              arguments(1, 2),
		ValidArgsFunction: s.completeWithin(override.Subjects),
	}
	var w switcher
	w.register(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if w.found, err = s.find(cmd, args); err != nil {
			return err
		}
		w.subject = v1alpha1.OverrideAll
		if len(args) == 2 {
			w.subject = args[1]
		}
		now := time.Now()
		change, err := override.Reset(&w.policies[0], w.subject, now)
		if err != nil {
			return err
		}
		if len(change) == 0 {
			return w.apply(cmd, nil, display.Plain.Textf("%s already follows the policy.", w.title()))
		}
		if inherited, ok := override.Inherited(&w.policies[0], w.subject, now); ok {
			return w.apply(cmd, change, display.Bold.Textf("%s now follows its dependency, which is %s.", w.title(), display.Override(inherited, now)))
		}
		return w.apply(cmd, change, display.Bold.Textf("%s follows the policy again.", w.title()))
	}
	return cmd
}

func (w *switcher) title() string {
	subject := w.subject
	if subject == v1alpha1.OverrideAll {
		subject = "every dependency"
	}
	return fmt.Sprintf("%s/%s: %s", w.scope.Namespace, w.scope.Name, subject)
}

// apply makes the change, says so in the given lines, and waits if asked to.
func (w *switcher) apply(cmd *cobra.Command, change override.Annotations, lines ...display.Text) error {
	say := func(lines ...display.Text) error {
		return writeText(cmd.OutOrStdout(), func(screen *display.Screen) {
			for _, line := range lines {
				screen.Line(line)
			}
		})
	}
	if len(change) > 0 {
		if err := w.client.Annotate(cmd.Context(), w.scope, override.FieldManager, change); err != nil {
			return err
		}
	}
	err := say(lines...)
	pods := w.policies[0].Status.Pods
	if err == nil && w.wait {
		if pods, err = override.Await(cmd.Context(), w.client, w.scope, w.subject, w.timeout); err == nil {
			err = say(display.Good.Textf("In effect in %d of %d pods.", pods.Current, pods.Selected))
		}
	}
	if err == nil && pods != nil && pods.Connected < pods.Selected {
		warn(cmd.ErrOrStderr(), fmt.Sprintf("only %d of %d pods have a connected agent: `kubectl breakwater status` gives the cause", pods.Connected, pods.Selected))
	}
	return err
}
