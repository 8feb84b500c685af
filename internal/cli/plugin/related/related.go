// Package related holds the other objects that decide a policy's rules, whether they came
// from a cluster or from files, and says which of them are missing.
package related

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/manifest"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// operatorName is the app.kubernetes.io/name of the operator's Service.
const operatorName = "breakwater-operator"

// Objects are what policies are rendered against.
type Objects struct {
	Services        map[types.NamespacedName]*corev1.Service
	ServicePolicies map[types.NamespacedName]*v1alpha1.ServicePolicy
	Defaults        []v1alpha1.ResilienceDefaults
	// NamespaceLabels has an entry for each namespace whose labels are known.
	NamespaceLabels map[string]map[string]string
	// ClusterDomain is the usual one if empty.
	ClusterDomain string
	// Listed holds the namespaces whose Services are all known.
	Listed sets.Set[string]
	// Unread says what a cluster would not give, and what follows from that.
	Unread []string

	operator types.NamespacedName
}

// New returns no objects.
func New(clusterDomain string) *Objects {
	return &Objects{
		Services:        map[types.NamespacedName]*corev1.Service{},
		ServicePolicies: map[types.NamespacedName]*v1alpha1.ServicePolicy{},
		NamespaceLabels: map[string]map[string]string{},
		ClusterDomain:   clusterDomain,
		Listed:          sets.New[string](),
	}
}

// AddService adds one, or replaces that of the same name.
func (o *Objects) AddService(service *corev1.Service) {
	name := types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
	o.Services[name] = service
	if service.Labels["app.kubernetes.io/name"] == operatorName {
		o.operator = name
	}
}

// AddServicePolicy adds one, or replaces that of the same name.
func (o *Objects) AddServicePolicy(owner *v1alpha1.ServicePolicy) {
	o.ServicePolicies[types.NamespacedName{Namespace: owner.Namespace, Name: owner.Name}] = owner
}

// AddFiles lays the objects of some files over those of a cluster, as applying them would.
func (o *Objects) AddFiles(set *manifest.Set) {
	for name, service := range set.Services {
		if live := o.Services[name]; live != nil && service.Spec.ClusterIP == "" {
			service = service.DeepCopy()
			service.Spec.ClusterIP, service.Spec.ClusterIPs = live.Spec.ClusterIP, live.Spec.ClusterIPs
		}
		o.AddService(service)
	}
	for _, owner := range set.ServicePolicies {
		o.AddServicePolicy(owner.ServicePolicy)
	}
	maps.Copy(o.NamespaceLabels, set.NamespaceLabels)

	now := metav1.Now()
	for _, written := range set.Defaults {
		defaults := *written.ResilienceDefaults
		// The older of two wins, and one that is yet to be applied is the newest.
		i := slices.IndexFunc(o.Defaults, func(live v1alpha1.ResilienceDefaults) bool { return live.Name == defaults.Name })
		if i >= 0 {
			defaults.CreationTimestamp = o.Defaults[i].CreationTimestamp
			o.Defaults = slices.Delete(o.Defaults, i, i+1)
		} else if defaults.CreationTimestamp.IsZero() {
			defaults.CreationTimestamp = now
		}
		o.Defaults = append(o.Defaults, defaults)
	}
}

// Assuming returns a copy with a stand-in for each Service that the policies name and that
// was not read, since it may well be in the cluster. A stand-in causes no warning, and has
// made-up numbers for its named ports.
func (o *Objects) Assuming(policies ...*v1alpha1.ResiliencePolicy) *Objects {
	assumed := *o
	assumed.Services = maps.Clone(o.Services)
	for _, policy := range policies {
		for _, name := range render.ServiceNames(policy) {
			if o.unknown(name) && assumed.Services[name] == nil {
				assumed.Services[name] = &corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName}}
			}
		}
		for i := range policy.Spec.Dependencies {
			name, ports := namedPorts(policy, &policy.Spec.Dependencies[i])
			if ports == nil || !o.unknown(name) {
				continue
			}
			spec := &assumed.Services[name].Spec
			for _, port := range ports {
				spec.Ports = append(spec.Ports, corev1.ServicePort{Name: port, Port: math.MaxUint16 - int32(len(spec.Ports))})
			}
		}
	}
	return &assumed
}

// unknown reports whether a Service may exist though it was not read.
func (o *Objects) unknown(name types.NamespacedName) bool {
	return o.Services[name] == nil && !o.Listed.Has(name.Namespace)
}

// namedPorts returns a dependency's Service, and those of its ports that are not numbers.
func namedPorts(policy *v1alpha1.ResiliencePolicy, dep *v1alpha1.Dependency) (service types.NamespacedName, names []string) {
	if dep.Service == nil {
		return service, nil
	}
	for _, port := range dep.Ports {
		if port.StrVal != "" && port.IntValue() == 0 {
			names = append(names, port.StrVal)
		}
	}
	service, _ = ServiceOf(policy, dep, "")
	return service, names
}

// Environment returns that of a namespace's policies.
func (o *Objects) Environment(namespace string, now time.Time) render.Environment {
	return render.Environment{
		Services:      o.Services,
		ServicePolicy: func(name types.NamespacedName) *v1alpha1.ServicePolicy { return o.ServicePolicies[name] },
		Defaults:      o.Defaults,
		// An API server gives every namespace this label.
		NamespaceLabels: labels.Merge(o.NamespaceLabels[namespace], labels.Set{corev1.LabelMetadataName: namespace}),
		OperatorService: o.operator,
		ClusterDomain:   o.ClusterDomain,
		Now:             now,
	}
}

// NeedLabels lists the ResilienceDefaults that select namespaces by more than their names.
func (o *Objects) NeedLabels() (names []string) {
	for i := range o.Defaults {
		selector := o.Defaults[i].Spec.NamespaceSelector
		if selector == nil {
			continue
		}
		keys := sets.KeySet(selector.MatchLabels)
		for _, expression := range selector.MatchExpressions {
			keys.Insert(expression.Key)
		}
		if keys.Delete(corev1.LabelMetadataName).Len() > 0 {
			names = append(names, o.Defaults[i].Name)
		}
	}
	return names
}

// Gaps says, once each, what is missing that could change the rules of the policies.
func (o *Objects) Gaps(policies []*v1alpha1.ResiliencePolicy) []string {
	gaps := sets.New[string]()
	withServices := o.Listed.Clone()
	for name := range o.Services {
		withServices.Insert(name.Namespace)
	}
	selective := o.NeedLabels()
	for _, policy := range policies {
		if _, known := o.NamespaceLabels[policy.Namespace]; !known && selective != nil {
			gaps.Insert(fmt.Sprintf("Namespace %s was not read, so the namespaceSelector of ResilienceDefaults %s sees none of its labels", policy.Namespace, strings.Join(selective, ", ")))
		}
		for _, namespace := range render.AllServicesNamespaces(policy) {
			if !withServices.Has(namespace) {
				gaps.Insert(fmt.Sprintf("no Service of namespace %s was read, so allServices finds nothing there", namespace))
			}
		}
		for i := range policy.Spec.Dependencies {
			name, ports := namedPorts(policy, &policy.Spec.Dependencies[i])
			if ports != nil && o.unknown(name) {
				gaps.Insert(fmt.Sprintf("Service %s was not read, so the numbers of its ports named %s are not known", name, strings.Join(ports, ", ")))
			}
		}
	}
	return slices.Concat(o.Unread, sets.List(gaps))
}
