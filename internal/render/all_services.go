package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// MaxServices bounds the Services that allServices makes dependencies of.
const MaxServices = 1000

const dnsPort = 53

// opaqueProtocols are the values of appProtocol, and the first words of port names, that say
// that a port does not carry plain HTTP.
var opaqueProtocols = []string{
	"tcp", "tls", "https", "wss", "kubernetes.io/wss", "amqp", "amqps", "cql", "kafka", "ldap", "ldaps", "mariadb", "memcache", "memcached",
	"mongo", "mongodb", "mqtt", "mssql", "mysql", "nats", "postgres", "postgresql", "redis", "smtp", "ssh", "valkey", "zookeeper",
}

// AllServicesNamespaces lists the namespaces whose Services the policy's allServices looks at.
func AllServicesNamespaces(policy *v1alpha1.ResiliencePolicy) []string {
	switch all := policy.Spec.AllServices; {
	case all == nil:
		return nil
	case len(all.Namespaces) == 0:
		return []string{policy.Namespace}
	default:
		return convert(all.Namespaces, text)
	}
}

// Discovered returns the dependencies that the policy's allServices stands for, oldest Service
// first. Ports that a named dependency has are left out.
func Discovered(policy *v1alpha1.ResiliencePolicy, env Environment) []v1alpha1.Dependency {
	r := newRenderer(policy, env)
	named := make([]agentconfig.Dependency, len(policy.Spec.Dependencies))
	for i := range named {
		dep := &policy.Spec.Dependencies[i]
		named[i] = agentconfig.Dependency{Name: string(dep.Name), Target: r.dependencyTarget(dep, nil)}
	}
	return r.discover(named)
}

func (r *renderer) discover(named []agentconfig.Dependency) []v1alpha1.Dependency {
	names, claimed := sets.New[string](), sets.New[string]()
	for i := range named {
		names.Insert(named[i].Name)
		claimed.Insert(named[i].Target.Claims()...)
	}
	var deps []v1alpha1.Dependency
	for _, service := range r.selectedServices() {
		for _, port := range r.Services[service].Spec.Ports {
			if cmp.Or(port.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP || port.Port == dnsPort {
				continue
			}
			dep := r.discoveredDependency(service, port)
			if !names.Has(string(dep.Name)) && !claimed.HasAny(r.dependencyTarget(&dep, nil).Claims()...) {
				deps = append(deps, dep)
			}
		}
	}
	return deps
}

// selectedServices puts the oldest first, so that a new Service never displaces one at the limit.
func (r *renderer) selectedServices() []types.NamespacedName {
	namespaces := AllServicesNamespaces(r.policy)
	var selected []types.NamespacedName
	for name, service := range r.Services {
		if service != nil && slices.Contains(namespaces, name.Namespace) && !r.exempt(name, service) && selects(r.policy.Spec.AllServices.Selector, service.Labels) {
			selected = append(selected, name)
		}
	}
	slices.SortFunc(selected, func(a, b types.NamespacedName) int {
		older := r.Services[a].CreationTimestamp.Compare(r.Services[b].CreationTimestamp.Time)
		return cmp.Or(older, cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	if len(selected) > MaxServices {
		r.warn(v1alpha1.ReasonTooManyServices, "spec.allServices: only the oldest %d of %d Services are protected: narrow the selector, or split the policy", MaxServices, len(selected))
	}
	return selected[:min(len(selected), MaxServices)]
}

// exempt reports whether the Service is the API server, DNS or the operator, which the agent itself needs.
func (r *renderer) exempt(name types.NamespacedName, service *corev1.Service) bool {
	return name == types.NamespacedName{Namespace: metav1.NamespaceDefault, Name: "kubernetes"} || name == r.OperatorService ||
		name.Namespace == metav1.NamespaceSystem && service.Labels["k8s-app"] == "kube-dns"
}

// discoveredDependency is named "service.port", or "service.namespace.port" in another
// namespace. So no other port or Service changes its name.
func (r *renderer) discoveredDependency(service types.NamespacedName, port corev1.ServicePort) v1alpha1.Dependency {
	name := service.Name
	if service.Namespace != r.policy.Namespace {
		name += "." + service.Namespace
	}
	dep := v1alpha1.Dependency{Name: v1alpha1.Name(fmt.Sprint(name, ".", port.Port)), Port: port.Port}
	dep.Service = &v1alpha1.ServiceReference{Name: service.Name, Namespace: service.Namespace}
	hint, _, _ := strings.Cut(port.Name, "-")
	if port.AppProtocol != nil {
		hint = strings.ToLower(*port.AppProtocol)
	}
	if slices.Contains(opaqueProtocols, hint) {
		dep.Protocol = v1alpha1.ProtocolTCP
	}
	return dep
}
