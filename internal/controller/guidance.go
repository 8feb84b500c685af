package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/endpoints"
	"github.com/breakwater-dev/breakwater/internal/fleet"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// followEndpoints has the pods of the edition's balanced Services sent to its
// agents, and warns of each Service for which that cannot be.
func (r *Reconciler) followEndpoints(ctx context.Context, seen *observation) {
	var wants []endpoints.Want
	w := warnings(seen.warnings)
	policy := &seen.edition.policy
	for i := range policy.Dependencies {
		dep := &policy.Dependencies[i]
		if !dep.Balanced {
			continue
		}
		// Rendering has warned of a Service or a port that is missing.
		name := seen.edition.services[dep.Name]
		service := &corev1.Service{}
		if r.Client.Get(ctx, name, service, client.UnsafeDisableDeepCopy) != nil {
			continue
		}
		if obstacle := endpoints.Obstacle(service); obstacle != "" {
			w.add(v1alpha1.ReasonBalancingInactive, "%s is not balanced, since Service %s %s: remove loadBalancing or change the Service", dep.Name, name, obstacle)
		} else if port, ok := render.PortName(service, dep.Target.Port); ok && !policy.Observe {
			wants = append(wants, endpoints.Want{Subject: dep.Subject(policy.Name), Service: name, PortName: port})
		}
	}
	problems := r.Endpoints.Follow(client.ObjectKeyFromObject(seen.policy), wants)
	for _, want := range wants {
		if problem := problems[want.Dependency]; problem != "" {
			w.add(v1alpha1.ReasonBalancingInactive, "%s is not balanced, since %s", want.Dependency, problem)
		}
	}
	seen.warnings = w
}

// withdraw takes a policy from its agents, and ends the watches that it needed.
func (r *Reconciler) withdraw(policy types.NamespacedName) {
	r.Hub.Withdraw(policy)
	r.Endpoints.Follow(policy, nil)
	r.callers.set(policy, nil)
}

// countFleet tells the hub what a quorum is a share of.
func (r *Reconciler) countFleet(seen *observation) {
	if seen.edition == nil || len(seen.edition.publication.Guided) == 0 {
		return
	}
	pods, nodes := 0, map[string]bool{}
	for _, pod := range seen.pods {
		if pod.injected {
			pods++
			nodes[pod.node] = true
		}
	}
	r.Hub.Count(client.ObjectKeyFromObject(seen.policy), fleet.Census{Pods: pods, Nodes: len(nodes)})
}
