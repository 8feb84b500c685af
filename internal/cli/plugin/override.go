package plugin

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/cluster"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/override"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
)

// switcher is what the commands that change overrides share.
type switcher struct {
	*session
	wait    bool
	timeout time.Duration
}

func (s *session) addSwitcher(cmd *cobra.Command) *switcher {
	w := &switcher{session: s}
	cmd.Args = arguments(1, 2)
	cmd.ValidArgsFunction = s.completeOverride
	cmd.Flags().BoolVar(&w.wait, "wait", false, "return once every connected agent has the change")
	cmd.Flags().DurationVar(&w.timeout, "timeout", 30*time.Second, "the longest that --wait waits")
	return w
}

func newOverrideCommand(s *session, verb string, state agentconfig.OverrideState, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   verb + " POLICY DEPENDENCY[/ROUTE]|all, or " + verb + " service/NAME[/ROUTE]",
		Short: short,
		Long: short + `. The override is an annotation on
the policy, which Argo CD and Flux leave alone. Each agent ends it by its own clock.
For a Service it is on the ServicePolicy, and reaches the callers in every namespace.`,
		Example: fmt.Sprintf(`  kubectl breakwater %s checkout reviews --for 1h --wait
  kubectl breakwater %[1]s checkout payments/quote
  kubectl breakwater %[1]s -n billing service/ledger`, verb),
	}
	w := s.addSwitcher(cmd)
	length := cmd.Flags().Duration("for", 30*time.Minute, "how long the override lasts")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *length < time.Second {
			return errors.New("--for must be at least 1s; `reset` ends an override")
		}
		forced := agentconfig.Override{State: state, Until: time.Now().Add(*length).Round(time.Second).UTC()}
		lasts := fmt.Sprintf("is %s for %s, until %s.", display.Forced(state), display.Duration(*length), forced.Until.Format(time.RFC3339))
		if namesService(args[0]) {
			return w.setOnService(cmd, args, forced, lasts)
		}
		if err := arguments(2, 2)(cmd, args); err != nil {
			return err
		}
		p, err := w.findPolicy(cmd, args)
		if err != nil {
			return err
		}
		change, err := override.Set(p.policy, p.subject, forced)
		if err != nil {
			warn(cmd.ErrOrStderr(), p.called.Unread...)
			return err
		}
		return p.apply(cmd, change, display.Bold.Textf("%s %s", p.title(), lasts), display.Plain.Text(override.Effect(p.policy, p.subject, state)))
	}
	return cmd
}

func newResetCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "reset POLICY [DEPENDENCY[/ROUTE]], or reset service/NAME[/ROUTE]",
		Short:   "End the overrides of a route or a dependency, or all of a policy's or a Service's",
		Example: "  kubectl breakwater reset checkout reviews\n  kubectl breakwater reset -n billing service/ledger",
	}
	w := s.addSwitcher(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if namesService(args[0]) {
			return w.resetService(cmd, args)
		}
		p, err := w.findPolicy(cmd, args)
		if err != nil {
			return err
		}
		return p.reset(cmd)
	}
	return cmd
}

// policySwitcher changes the overrides of one policy.
type policySwitcher struct {
	*switcher
	found
	// policy spells out its discovered dependencies and its owners' routes.
	policy *v1alpha1.ResiliencePolicy
	called *related.Objects
	// subject is a dependency, "dependency/route" or all.
	subject string
}

func (w *switcher) findPolicy(cmd *cobra.Command, args []string) (*policySwitcher, error) {
	f, err := w.find(cmd, args)
	if err != nil {
		return nil, err
	}
	p := &policySwitcher{switcher: w, found: f, subject: v1alpha1.OverrideAll, called: w.called(cmd, f.client, &f.policies[0])}
	p.policy = p.called.Expand(&f.policies[0])
	if len(args) == 2 {
		p.subject = args[1]
	}
	return p, nil
}

func (p *policySwitcher) reset(cmd *cobra.Command) error {
	now := time.Now()
	change, err := override.Reset(p.policy, p.subject, now)
	if err != nil || p.policy.Spec.AllServices != nil {
		warn(cmd.ErrOrStderr(), p.called.Unread...)
	}
	if err != nil {
		return err
	}
	p.warnOfOwners(cmd, now)
	if len(change) == 0 {
		return p.apply(cmd, nil, display.Plain.Textf("%s already follows the policy.", p.title()))
	}
	if inherited, ok := override.Inherited(p.policy, p.subject, now); ok {
		return p.apply(cmd, change, display.Bold.Textf("%s now follows its dependency, which is %s.", p.title(), display.Override(inherited, now)))
	}
	return p.apply(cmd, change, display.Bold.Textf("%s follows the policy again.", p.title()))
}

// warnOfOwners names the owners' overrides within the subject, which a reset of the policy does not end.
func (p *policySwitcher) warnOfOwners(cmd *cobra.Command, now time.Time) {
	policy := &p.policies[0]
	name, _, _ := strings.Cut(p.subject, "/")
	var warnings []string
	for _, dep := range p.called.Written(policy) {
		if name != v1alpha1.OverrideAll && name != string(dep.Name) {
			continue
		}
		if whole, ofRoutes := p.called.OwnersOverrides(policy, &dep, now); whole != nil || len(ofRoutes) > 0 {
			owner := p.called.Owner(policy, &dep)
			warnings = append(warnings, fmt.Sprintf("%s has an override that still applies: `kubectl breakwater reset -n %s service/%s` ends it for every caller", display.Owner(owner), owner.Namespace, owner.Name))
		}
	}
	warn(cmd.ErrOrStderr(), slices.Compact(warnings)...)
}

func (p *policySwitcher) title() string {
	subject := p.subject
	if subject == v1alpha1.OverrideAll {
		subject = "every dependency"
	}
	return fmt.Sprintf("%s/%s: %s", p.scope.Namespace, p.scope.Name, subject)
}

// apply makes the change, says so in the given lines, and waits if asked to.
func (p *policySwitcher) apply(cmd *cobra.Command, change override.Annotations, lines ...display.Text) error {
	if len(change) > 0 {
		if err := p.client.Annotate(cmd.Context(), p.scope, override.FieldManager, change); err != nil {
			return err
		}
	}
	err := say(cmd, lines...)
	pods := p.policy.Status.Pods
	if err == nil && p.wait {
		pods, err = p.waiter(p.client, override.Ended(p.policy.Annotations, change)).Policy(cmd.Context(), p.scope, p.subject)
		if err == nil {
			err = say(cmd, display.Good.Textf("In effect in %d of %d pods.", pods.Current, pods.Selected))
		}
	}
	if err == nil && pods != nil && pods.Connected < pods.Selected {
		warn(cmd.ErrOrStderr(), fmt.Sprintf("only %d of %d pods have a connected agent: `kubectl breakwater status` gives the cause", pods.Connected, pods.Selected))
	}
	return err
}

func (w *switcher) waiter(client *cluster.Client, ended []string) override.Waiter {
	return override.Waiter{Client: client, ClusterDomain: w.clusterDomain, Timeout: w.timeout, Ended: ended}
}

func say(cmd *cobra.Command, lines ...display.Text) error {
	return writeText(cmd.OutOrStdout(), func(screen *display.Screen) {
		for _, line := range lines {
			screen.Line(line)
		}
	})
}
