package plugin

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/explain"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/injector"
	"github.com/breakwater-dev/breakwater/internal/render"
)

func newExplainCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain (POD | -f FILE POLICY) URL",
		Short: "Show which rules a pod's call would get, and where each comes from",
		Long: `Show which policy, dependency and route a call from a pod would match, and where
each value comes from. No call is made. Write gRPC as grpc://HOST:PORT/SERVICE/METHOD,
and any other protocol as tcp://HOST:PORT. With -f it reads files and needs no cluster:
the call then comes from a pod with the labels that POLICY selects.`,
		Example: `  kubectl breakwater explain checkout-7d9f http://payments/v1/quote -X POST
  kubectl breakwater explain checkout-7d9f tcp://postgres:5432 -o wide
  kubectl breakwater explain -f deploy/ checkout http://ledger.billing/accounts/7`,
		Args:              arguments(2, 2),
		ValidArgsFunction: s.completePod,
	}
	in := s.addInput(cmd)
	output := addOutput(cmd, formatWide)
	method := cmd.Flags().StringP("request", "X", "GET", "the call's method")
	headers := cmd.Flags().StringArrayP("header", "H", nil, `a header of the call, as "Name: value"; may be repeated`)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		call, err := explain.ParseCall(*method, args[1], *headers)
		if err != nil {
			return err
		}
		load := s.callerInCluster
		if len(in.files) > 0 {
			load = in.callerInFiles
		}
		caller, gaps, err := load(cmd, args[0])
		if err != nil {
			return err
		}
		explanation := caller.Explain(call)
		explanation.Warnings = append(explanation.Warnings, gaps...)
		return write(cmd.OutOrStdout(), output, explanation, func(screen *display.Screen) {
			explanation.Show(screen, output.value == formatWide, time.Now())
		})
	}
	return cmd
}

// callerInCluster gathers what decides a pod's rules. gaps name what could not be read.
func (s *session) callerInCluster(cmd *cobra.Command, name string) (c *explain.Caller, gaps []string, err error) {
	ctx := cmd.Context()
	f, err := s.find(cmd, nil)
	if err != nil {
		return nil, nil, err
	}
	pod, err := f.client.Pod(ctx, f.scope.Namespace, strings.TrimPrefix(name, "pod/"))
	if err != nil {
		return nil, nil, fmt.Errorf("in namespace %q: %w", f.scope.Namespace, err)
	}
	policies := injector.SettingsFor(f.policies, pod.Labels).Policies
	objects, err := f.client.Related(ctx, policies, s.clusterDomain)
	if err != nil {
		return nil, nil, err
	}
	c = newCaller(policies, objects, pod.Namespace)
	c.Pod = pod
	c.Delivered = func(p *v1alpha1.ResiliencePolicy) (agentconfig.Policy, error) { return f.client.Delivered(ctx, p) }
	gaps = objects.Gaps(policies)
	if injector.Injected(pod) && pod.Status.Phase == corev1.PodRunning {
		if state, err := f.client.State(ctx, pod); err == nil {
			c.Agent = &state
		} else {
			gaps = append(gaps, fmt.Sprint("the agent could not be asked for its state: ", err))
		}
	}
	return c, gaps, nil
}

// callerInFiles is callerInCluster for a pod that has the matchLabels of a policy.
func (in *input) callerInFiles(cmd *cobra.Command, name string) (*explain.Caller, []string, error) {
	set, objects, err := in.load(cmd)
	if err != nil {
		return nil, nil, err
	}
	named, err := onePolicy(set, name)
	if err != nil {
		return nil, nil, err
	}
	var policies []*v1alpha1.ResiliencePolicy
	for _, policy := range set.Policies {
		selects := len(injector.SettingsFor([]v1alpha1.ResiliencePolicy{*policy.ResiliencePolicy}, named.Spec.Selector.MatchLabels).Policies) > 0
		if policy.Namespace != named.Namespace || policy.Name != name && !selects {
			continue
		}
		if _, err := render.Policy(policy.ResiliencePolicy, objects.Environment(policy.Namespace, time.Now())); err != nil {
			return nil, nil, policy.Fault(err)
		}
		policies = append(policies, policy.ResiliencePolicy)
	}
	c := newCaller(policies, objects, named.Namespace)
	c.Policy = named.Namespace + "/" + name
	return c, objects.Gaps(policies), nil
}

func newCaller(policies []*v1alpha1.ResiliencePolicy, objects *related.Objects, namespace string) *explain.Caller {
	env := objects.Environment(namespace, time.Now())
	settings := injector.Combine(policies).WithDefaults(render.DefaultsFor(env.Defaults, env.NamespaceLabels))
	return &explain.Caller{Settings: settings, Environment: env}
}
