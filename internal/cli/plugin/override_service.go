package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/cluster"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/override"
	"github.com/breakwater-dev/breakwater/internal/render"
)

const servicePrefix = "service/"

// namesService reports whether an argument starts with one of kubectl's names for a Service or a ServicePolicy.
func namesService(arg string) bool {
	kind, _, found := strings.Cut(strings.ToLower(arg), "/")
	return found && slices.Contains([]string{"service", "services", "svc", "servicepolicy", "servicepolicies", "sp"}, kind)
}

// serviceSwitcher changes the overrides of one Service.
type serviceSwitcher struct {
	*switcher
	client *cluster.Client
	scope  cluster.Scope
	// owner is nil if the Service has no ServicePolicy.
	owner *v1alpha1.ServicePolicy
	// route is all for the whole Service.
	route string
}

// findService takes "service/NAME", and a route after another slash or as the next argument.
func (w *switcher) findService(cmd *cobra.Command, args []string) (*serviceSwitcher, error) {
	_, rest, _ := strings.Cut(strings.Join(args, "/"), "/")
	name, route, hasRoute := strings.Cut(rest, "/")
	if name == "" || hasRoute && route == "" {
		return nil, errors.New("write service/NAME or service/NAME/ROUTE")
	}
	client, scope, err := w.connect([]string{name})
	if err != nil {
		return nil, err
	}
	owner, err := client.ServicePolicy(cmd.Context(), scope)
	if err != nil {
		return nil, err
	}
	if owner == nil && client.LacksService(cmd.Context(), scope) {
		return nil, fmt.Errorf("no Service or ServicePolicy %s: give the Service's namespace with -n", scope)
	}
	return &serviceSwitcher{switcher: w, client: client, scope: scope, owner: owner, route: cmp.Or(route, v1alpha1.OverrideAll)}, nil
}

func (w *switcher) setOnService(cmd *cobra.Command, args []string, forced agentconfig.Override, lasts string) error {
	s, err := w.findService(cmd, args)
	if err != nil {
		return err
	}
	if s.owner == nil {
		return fmt.Errorf(`%s has no ServicePolicy to hold the override. An empty one changes no rule: create it, and run this again
echo '{"apiVersion": %q, "kind": %q, "metadata": {"name": %q}, "spec": {}}' | kubectl create -n %s -f -
Or override it for one caller: kubectl breakwater %s POLICY DEPENDENCY`,
			s.service(), v1alpha1.GroupVersion, v1alpha1.ServicePolicyKind, s.scope.Name, s.scope.Namespace, cmd.Name())
	}
	change, err := override.SetOnOwner(s.owner, s.route, forced)
	if err != nil {
		return err
	}
	return s.apply(cmd, change, forced.State, display.Bold.Textf("%s %s", s.title(), lasts), display.Plain.Text(override.EffectOnCallers(forced.State)))
}

func (w *switcher) resetService(cmd *cobra.Command, args []string) error {
	s, err := w.findService(cmd, args)
	if err != nil {
		return err
	}
	if s.owner == nil {
		return say(cmd, display.Plain.Textf("%s has no ServicePolicy, and so no override.", s.service()))
	}
	now := time.Now()
	change, err := override.ResetOnOwner(s.owner, s.route, now)
	switch whole := render.OwnersOverrides(s.owner, now)[v1alpha1.OverrideAll]; {
	case err != nil:
		return err
	case len(change) == 0:
		return s.apply(cmd, nil, "", display.Plain.Textf("%s has no override.", s.title()))
	case whole != nil && s.route != v1alpha1.OverrideAll:
		return s.apply(cmd, change, "", display.Bold.Textf("%s now follows its Service, which is %s.", s.title(), display.Override(*whole, now)))
	}
	return s.apply(cmd, change, "", display.Bold.Textf("%s follows its callers' policies again.", s.title()))
}

func (s *serviceSwitcher) service() string {
	return "Service " + s.scope.Namespace + "/" + s.scope.Name
}

func (s *serviceSwitcher) title() string {
	if s.route == v1alpha1.OverrideAll {
		return s.service()
	}
	return s.service() + ": route " + s.route
}

// apply makes the change, says so in the given lines, and waits if asked to. state is empty for a reset.
func (s *serviceSwitcher) apply(cmd *cobra.Command, change override.Annotations, state agentconfig.OverrideState, lines ...display.Text) error {
	if len(change) > 0 {
		if err := s.client.AnnotateServicePolicy(cmd.Context(), s.scope, override.FieldManager, change); err != nil {
			return err
		}
	}
	if err := say(cmd, lines...); err != nil || !s.wait {
		return err
	}
	service := types.NamespacedName{Namespace: s.scope.Namespace, Name: s.scope.Name}
	reach, err := s.waiter(s.client, nil).Callers(cmd.Context(), override.OwnersChange{Service: service, Route: s.route, State: state})
	warn(cmd.ErrOrStderr(), reach.Exceptions...)
	switch {
	case err != nil:
		return err
	case reach.Callers == 0:
		return say(cmd, display.Warning.Text("No policy has the Service as a dependency, so no call changes."))
	}
	return say(cmd, display.Good.Textf("In effect for %d of %s.", reach.Reached, display.Count(reach.Callers, "calling policy", "calling policies")))
}
