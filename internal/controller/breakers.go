package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

const (
	maxOpenPods = 5
	// maxDiscovered dependencies of allServices are listed in a status.
	maxDiscovered = 100
	// maxNamed operations and addresses of a dependency are named in one line.
	maxNamed = 3
)

// Over several pods, the later of these wins. What is in neither list, as from
// a newer agent, loses to all.
var (
	stateOrder       = []v1alpha1.BreakerState{v1alpha1.BreakerUnknown, v1alpha1.BreakerClosed, v1alpha1.BreakerHalfOpen, v1alpha1.BreakerOpen}
	enforcementOrder = []v1alpha1.Enforcement{"", v1alpha1.EnforcementNoTraffic, v1alpha1.EnforcementRequests, v1alpha1.EnforcementConnections, v1alpha1.EnforcementNone}
)

func outranks[T comparable](order []T, a, b T) bool {
	return slices.Index(order, a) > slices.Index(order, b)
}

// dependencies sums up each dependency over the pods.
func (o *observation) dependencies() []v1alpha1.DependencyStatus {
	if o.edition == nil {
		return nil
	}
	var deps []v1alpha1.DependencyStatus
	index := map[string]int{}
	list := func(name string) {
		index[name] = len(deps)
		deps = append(deps, v1alpha1.DependencyStatus{Name: name, State: v1alpha1.BreakerUnknown})
	}
	for i := range o.edition.policy.Dependencies {
		list(o.edition.policy.Dependencies[i].Name)
	}
	for _, name := range o.discovered() {
		list(name)
	}
	counted := make([]bool, len(deps))
	for _, pod := range o.pods {
		state := o.stateIn(pod)
		if state == nil {
			continue
		}
		clear(counted)
		for _, reported := range state.Dependencies {
			if i, ok := index[reported.Name]; ok && !counted[i] {
				counted[i] = true
				addPod(&deps[i], pod.name, reported)
			}
		}
		// What lost its target to another policy is not among them.
		for _, conflict := range state.Conflicts {
			if i, ok := index[conflict.Dependency]; ok && !counted[i] {
				deps[i].Enforcement = v1alpha1.EnforcementNone
			}
		}
	}
	for i := range deps {
		dep := &deps[i]
		if dep.Enforcement == "" {
			dep.Enforcement = v1alpha1.EnforcementNone
		}
		slices.SortFunc(dep.Breakers, worstFirst)
		dep.Breakers = dep.Breakers[:min(len(dep.Breakers), agentconfig.MaxBreakers)]
		slices.Sort(dep.WouldHave)
		dep.WouldHave = slices.Compact(dep.WouldHave)
		dep.LastTransitionTime = &metav1.Time{Time: o.now}
		if before := findDependency(&o.policy.Status, dep.Name); before.State == dep.State {
			dep.LastTransitionTime = before.LastTransitionTime
		}
	}
	return deps
}

// discovered returns, sorted, the discovered dependencies that some agent reports. If they
// are too many, the worst are kept, and then those that the last status had.
func (o *observation) discovered() []string {
	if len(o.edition.policy.Discovered) == 0 {
		return nil
	}
	worst := map[string]int{} // an index into stateOrder
	for _, pod := range o.pods {
		if state := o.stateIn(pod); state != nil {
			for _, dep := range state.Dependencies {
				worst[dep.Name] = max(worst[dep.Name], slices.Index(stateOrder, v1alpha1.BreakerState(dep.Breaker)))
			}
		}
	}
	var names []string
	for i := range o.edition.policy.Discovered {
		name := o.edition.policy.Discovered[i].Name
		if _, reported := worst[name]; reported {
			names = append(names, name)
		}
	}
	listed := map[string]int{}
	for i := range o.policy.Status.Dependencies {
		listed[o.policy.Status.Dependencies[i].Name] = 1
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Or(worst[b]-worst[a], listed[b]-listed[a]) })
	names = names[:min(len(names), maxDiscovered)]
	slices.Sort(names)
	return names
}

func addPod(dep *v1alpha1.DependencyStatus, pod string, reported agentconfig.DependencyState) {
	state := v1alpha1.BreakerState(reported.Breaker)
	countBreaker(&dep.Pods, podBreaker{state: state, byFleet: reported.ByFleet})
	if state == v1alpha1.BreakerOpen && len(dep.OpenPods) < maxOpenPods {
		dep.OpenPods = append(dep.OpenPods, pod)
	}
	// What a pod saw for itself says more than that the fleet opened it.
	firstHand := state == v1alpha1.BreakerOpen && !reported.ByFleet && dep.Pods.Open-dep.Pods.OpenedByFleet == 1
	if outranks(stateOrder, state, dep.State) || state == dep.State && (dep.Reason == "" || firstHand) {
		dep.State, dep.Reason = state, reported.Reason
	}
	if enforcement := v1alpha1.Enforcement(reported.Enforcement); outranks(enforcementOrder, enforcement, dep.Enforcement) {
		dep.Enforcement = enforcement
	}
	dep.WouldHave = append(dep.WouldHave, reported.WouldHave...)
	for _, part := range reported.Breakers {
		addPart(dep, part)
	}
}

func countBreaker(pods *v1alpha1.BreakerCounts, breaker podBreaker) {
	switch breaker.state {
	case v1alpha1.BreakerClosed:
		pods.Closed++
	case v1alpha1.BreakerHalfOpen:
		pods.HalfOpen++
	case v1alpha1.BreakerOpen:
		pods.Open++
		if breaker.byFleet {
			pods.OpenedByFleet++
		}
	}
}

func allPods(pods v1alpha1.BreakerCounts) int32 { return pods.Closed + pods.HalfOpen + pods.Open }

// addPart counts one pod's breaker of an operation or an address.
func addPart(dep *v1alpha1.DependencyStatus, reported agentconfig.PartState) {
	part := v1alpha1.BreakerStatus{
		Operation: reported.Operation, Address: reported.Address, State: v1alpha1.BreakerState(reported.Breaker), Reason: reported.Reason, Pods: 1,
	}
	// Pods may all name different ones. Several times as many as are shown are counted.
	switch i := indexOfPart(dep.Breakers, part); {
	case i >= 0 && outranks(stateOrder, part.State, dep.Breakers[i].State):
		part.Pods += dep.Breakers[i].Pods
		dep.Breakers[i] = part
	case i >= 0:
		dep.Breakers[i].Pods++
	case len(dep.Breakers) < 5*agentconfig.MaxBreakers:
		dep.Breakers = append(dep.Breakers, part)
	}
}

// indexOfPart finds an operation or an address by its name, or returns -1.
func indexOfPart(parts []v1alpha1.BreakerStatus, part v1alpha1.BreakerStatus) int {
	return slices.IndexFunc(parts, func(b v1alpha1.BreakerStatus) bool { return b.Name() == part.Name() })
}

func worstFirst(a, b v1alpha1.BreakerStatus) int {
	return cmp.Or(cmp.Compare(slices.Index(stateOrder, b.State), slices.Index(stateOrder, a.State)), cmp.Compare(a.Name(), b.Name()))
}

// failsInPart reports whether some of the dependency's operations or addresses are to
// be named, since they fail where others do not.
func failsInPart(dep v1alpha1.DependencyStatus) bool {
	return len(dep.Breakers) > 0 && dep.Pods.HalfOpen > 0
}

// describedWhole reports whether the dependency's own state says something that its
// operations and addresses do not. One pod may be cut off while others fail in part.
func describedWhole(dep v1alpha1.DependencyStatus) bool {
	return !failsInPart(dep) || dep.Pods.Open > 0
}

// worstState returns that of the dependency, or of any of its operations and addresses.
func worstState(dep v1alpha1.DependencyStatus) v1alpha1.BreakerState {
	if len(dep.Breakers) > 0 && outranks(stateOrder, dep.Breakers[0].State, dep.State) {
		return dep.Breakers[0].State
	}
	return dep.State
}

// openList returns such as "ledger,payments[GET /report]". Only commas part dependencies.
func openList(deps []v1alpha1.DependencyStatus) string {
	var open []string
	for _, dep := range deps {
		switch {
		case failsInPart(dep):
			open = append(open, dep.Name+"["+firstParts(dep, v1alpha1.BreakerStatus.Name)+"]")
		case outranks(stateOrder, dep.State, v1alpha1.BreakerClosed):
			open = append(open, dep.Name)
		}
	}
	return strings.Join(open, ",")
}

// firstParts describes the worst few operations and addresses, and counts the rest.
func firstParts(dep v1alpha1.DependencyStatus, describe func(v1alpha1.BreakerStatus) string) string {
	var texts []string
	for _, part := range dep.Breakers[:min(len(dep.Breakers), maxNamed)] {
		texts = append(texts, describe(part))
	}
	if len(dep.Breakers) > maxNamed {
		texts = append(texts, "more")
	}
	return strings.Join(texts, " + ")
}

// findDependency returns the zero value if the status has no such dependency.
func findDependency(status *v1alpha1.ResiliencePolicyStatus, name string) v1alpha1.DependencyStatus {
	for _, dep := range status.Dependencies {
		if dep.Name == name {
			return dep
		}
	}
	return v1alpha1.DependencyStatus{}
}

func degraded(deps []v1alpha1.DependencyStatus, counts v1alpha1.PodCounts) verdict {
	worst := v1alpha1.BreakerClosed
	var messages []string
	for _, dep := range deps {
		if outranks(stateOrder, dep.State, v1alpha1.BreakerClosed) && describedWhole(dep) {
			messages = append(messages, describeBreaker(dep))
		}
		if failsInPart(dep) {
			messages = append(messages, firstParts(dep, func(part v1alpha1.BreakerStatus) string { return describePart(dep, part) }))
		}
		if state := worstState(dep); outranks(stateOrder, state, worst) {
			worst = state
		}
	}
	switch {
	case counts.Connected == 0:
		return verdict{metav1.ConditionUnknown, v1alpha1.ReasonNoAgents, "no agent is connected"}
	case worst == v1alpha1.BreakerClosed:
		return verdict{metav1.ConditionFalse, breakerReasons[worst], "every breaker is closed"}
	}
	return verdict{metav1.ConditionTrue, breakerReasons[worst], strings.Join(messages, "; ")}
}

var breakerReasons = map[v1alpha1.BreakerState]string{
	v1alpha1.BreakerClosed:   v1alpha1.ReasonBreakerClosed,
	v1alpha1.BreakerHalfOpen: v1alpha1.ReasonBreakerHalfOpen,
	v1alpha1.BreakerOpen:     v1alpha1.ReasonBreakerOpen,
}

func describeBreaker(dep v1alpha1.DependencyStatus) string {
	in := map[v1alpha1.BreakerState]int32{v1alpha1.BreakerClosed: dep.Pods.Closed, v1alpha1.BreakerHalfOpen: dep.Pods.HalfOpen, v1alpha1.BreakerOpen: dep.Pods.Open}
	text := fmt.Sprintf("%s is %s in %d of %d pods", dep.Name, dep.State, in[dep.State], allPods(dep.Pods))
	if dep.Pods.OpenedByFleet > 0 {
		text += fmt.Sprintf(", %d of them opened by the fleet", dep.Pods.OpenedByFleet)
	}
	if dep.Reason != "" {
		text += " (" + dep.Reason + ")"
	}
	return text
}

func describePart(dep v1alpha1.DependencyStatus, part v1alpha1.BreakerStatus) string {
	if part.State == v1alpha1.BreakerClosed {
		return fmt.Sprintf("%s of %s is Closed in every pod", part.Name(), dep.Name)
	}
	return fmt.Sprintf("%s of %s is %s in %d of %d pods (%s)", part.Name(), dep.Name, part.State, part.Pods, allPods(dep.Pods), part.Reason)
}
