package render

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

// owner returns the ServicePolicy of a dependency's Service, or nil.
func (r *renderer) owner(dep *v1alpha1.Dependency) *v1alpha1.ServicePolicy {
	if dep.Service != nil {
		return r.ServicePolicy(serviceName(r.policy, dep.Service))
	}
	return r.ownerOfHost(canonicalName(dep.Host))
}

func (r *renderer) ownerOfHost(host string) *v1alpha1.ServicePolicy {
	name, ok := ServiceOf(host, r.ClusterDomain)
	if !ok {
		return nil
	}
	return r.ServicePolicy(name)
}

// ServiceOf returns the Service that a target's Host names. An empty clusterDomain is the default one.
func ServiceOf(host, clusterDomain string) (types.NamespacedName, bool) {
	host = strings.TrimSuffix(host, "."+canonicalName(cmp.Or(clusterDomain, DefaultClusterDomain)))
	labels := strings.Split(host, ".")
	if len(labels) != 3 || labels[0] == "*" || labels[2] != "svc" {
		return types.NamespacedName{}, false
	}
	return types.NamespacedName{Namespace: labels[1], Name: labels[0]}, true
}

func ownerLayer(owner *v1alpha1.ServicePolicy) string {
	return v1alpha1.ServicePolicyKind + " " + owner.Namespace + "/" + owner.Name
}

// CheckServicePolicy returns what will not be enforced as it was written. The error names each
// field with a fault that the schema cannot see; callers inherit the other fields.
func CheckServicePolicy(owner *v1alpha1.ServicePolicy, now time.Time) ([]Warning, error) {
	r, at := newRenderer(&v1alpha1.ResiliencePolicy{}, Environment{Now: now}), field.NewPath("spec")
	var routes []Route
	for i, written := range owner.Spec.Routes {
		route := ownersRoute(owner, written)
		route.at = at.Child("routes").Index(i)
		routes = append(routes, route)
	}
	dep := &v1alpha1.Dependency{Destination: v1alpha1.Destination{Host: "service"}, Port: 1, Rules: owner.Spec.Rules, RateLimit: owner.Spec.RateLimit}
	r.assemble(dep, []Layer{{Written: *dep, origin: fromDefaults, at: at}}, routes, at)
	r.ownersOverrides(owner)
	return r.warnings, r.errs.ToAggregate()
}
