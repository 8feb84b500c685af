package render

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// ServiceNames lists, once each, the Services that a policy refers to.
func ServiceNames(policy *v1alpha1.ResiliencePolicy) []types.NamespacedName {
	var names []types.NamespacedName
	add := func(ref *v1alpha1.ServiceReference) {
		if ref != nil && !slices.Contains(names, serviceName(policy, ref)) {
			names = append(names, serviceName(policy, ref))
		}
	}
	for i := range policy.Spec.Dependencies {
		dep := &policy.Spec.Dependencies[i]
		add(dep.Service)
		for _, fallback := range dep.Fallbacks() {
			if fallback.Failover != nil {
				add(fallback.Failover.Service)
			}
		}
	}
	return names
}

func serviceName(policy *v1alpha1.ResiliencePolicy, ref *v1alpha1.ServiceReference) types.NamespacedName {
	return types.NamespacedName{Namespace: cmp.Or(ref.Namespace, policy.Namespace), Name: ref.Name}
}

// dependencyTarget has no Port if the dependency has only names that its Service lacks.
func (r *renderer) dependencyTarget(dep *v1alpha1.Dependency, at *field.Path) agentconfig.Target {
	var target agentconfig.Target
	for i, port := range r.ports(dep, at.Child("ports")) {
		if next := r.target(dep.Destination, port, at); i == 0 {
			target = next
		} else {
			target.MorePorts = append(target.MorePorts, next.Port)
		}
	}
	if target.Range.IsValid() && dep.LocalPort != 0 {
		r.invalid(at.Child("host"), dep.Host, "a range has no one address to forward a localPort to")
	}
	return target
}

// ports returns a dependency's ports as numbers, once each.
func (r *renderer) ports(dep *v1alpha1.Dependency, at *field.Path) []int32 {
	if len(dep.Ports) == 0 {
		return []int32{dep.Port}
	}
	var numbers []int32
	for i, port := range dep.Ports {
		number := int32(port.IntValue()) // which also reads a number in quotes
		switch {
		case number > 0 && number <= math.MaxUint16 && port.IntValue() == int(number):
		case port.Type == intstr.Int || port.IntValue() != 0:
			r.invalid(at.Index(i), port.String(), "must be from 1 to 65535")
			continue
		case dep.Service == nil:
			r.invalid(at.Index(i), port.String(), "only a Service's ports have names: write the number")
			continue
		default:
			number = r.namedPort(serviceName(r.policy, dep.Service), port.StrVal, at.Index(i))
		}
		if number != 0 && !slices.Contains(numbers, number) {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// namedPort returns zero if the Service has no such TCP port.
func (r *renderer) namedPort(name types.NamespacedName, port string, at *field.Path) int32 {
	if service := r.Services[name]; service != nil {
		for _, p := range service.Spec.Ports {
			if p.Name == port && cmp.Or(p.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
				return p.Port
			}
		}
	}
	r.warn(v1alpha1.ReasonServiceMissing, "%s: Service %s has no TCP port named %q: create it or correct the name", at, name, port)
	return 0
}

func (r *renderer) target(to v1alpha1.Destination, port int32, at *field.Path) agentconfig.Target {
	var target agentconfig.Target
	if to.Service != nil {
		target = r.serviceTarget(serviceName(r.policy, to.Service), port, at.Child("service"))
	} else {
		target = r.hostTarget(to.Host, at.Child("host"))
	}
	target.Port = uint16(port)
	return target
}

func (r *renderer) hostTarget(host string, at *field.Path) agentconfig.Target {
	if strings.Contains(host, "/") {
		prefix, err := netip.ParsePrefix(host)
		if err != nil || prefix.Addr().Is4In6() {
			r.invalid(at, host, "is not a range such as 10.4.0.0/24 or fd00::/64")
		}
		return agentconfig.Target{Host: prefix.Masked().String(), Range: prefix.Masked()}
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		addr = addr.Unmap()
		if addr.IsUnspecified() || addr.IsMulticast() {
			r.invalid(at, host, "is not the address of a host")
		}
		return agentconfig.Target{Host: addr.String(), Addresses: []netip.Addr{addr}}
	}
	target := agentconfig.Target{Host: canonicalName(host)}
	// No top-level domain is numeric, so such a name is a mistyped address.
	if last := target.Host[strings.LastIndexByte(target.Host, '.')+1:]; strings.Contains(host, ":") || strings.Trim(last, "0123456789") == "" {
		r.invalid(at, host, "is neither an IP address nor a DNS name")
	}
	if !target.Wildcard() {
		target.Resolve = agentconfig.ResolveShared
	}
	return target
}

func (r *renderer) serviceTarget(name types.NamespacedName, port int32, at *field.Path) agentconfig.Target {
	qualified := name.Name + "." + name.Namespace
	target := agentconfig.Target{Host: qualified + ".svc." + r.ClusterDomain, Aliases: []string{qualified, qualified + ".svc"}}
	if name.Namespace == r.policy.Namespace {
		target.Aliases = slices.Insert(target.Aliases, 0, name.Name)
	}
	service := r.Services[name]
	switch {
	case service == nil:
		r.warn(v1alpha1.ReasonServiceMissing, "%s: Service %s does not exist: create it or correct the name", at, name)
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		target.Resolve = agentconfig.ResolveShared
	case service.Spec.ClusterIP == corev1.ClusterIPNone:
		// Each pod has a name of its own below the Service's.
		for _, alias := range append(slices.Clone(target.Aliases), target.Host) {
			target.Aliases = append(target.Aliases, "*."+alias)
		}
		target.Resolve = agentconfig.ResolveOwn
	default:
		target.Addresses = r.clusterIPs(service, at)
		if _, served := PortName(service, uint16(port)); !served {
			r.warn(v1alpha1.ReasonServiceMissing, "%s: Service %s has no TCP port %d: use its port, not its targetPort", at, name, port)
		}
	}
	return target
}

// PortName returns the name by which EndpointSlices know a Service's TCP port.
// Their number for it is the pods', and may differ from slice to slice.
func PortName(service *corev1.Service, port uint16) (name string, ok bool) {
	for _, p := range service.Spec.Ports {
		if p.Port == int32(port) && cmp.Or(p.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
			return p.Name, true
		}
	}
	return "", false
}

func (r *renderer) clusterIPs(service *corev1.Service, at *field.Path) []netip.Addr {
	ips := service.Spec.ClusterIPs
	if len(ips) == 0 && service.Spec.ClusterIP != "" {
		ips = []string{service.Spec.ClusterIP}
	}
	return convert(ips, func(ip string) netip.Addr {
		addr, err := netip.ParseAddr(ip)
		if err != nil {
			r.invalid(at, service.Name, fmt.Sprintf("its clusterIP %q is not an IP address", ip))
		}
		return addr.Unmap()
	})
}

// checkDistinct refuses two spellings of one name, which the schema takes for
// two targets.
func (r *renderer) checkDistinct(deps []agentconfig.Dependency, at *field.Path) {
	owners := map[string]string{}
	for i, dep := range deps {
		byName := agentconfig.Target{Host: dep.Target.Host, Aliases: dep.Target.Aliases, Port: dep.Target.Port, MorePorts: dep.Target.MorePorts}
		for _, claim := range byName.Claims() {
			if owner, taken := owners[claim]; taken {
				r.invalid(at.Index(i), strings.TrimPrefix(claim, "target "), fmt.Sprintf("has the same target as dependency %q", owner))
				break
			}
			owners[claim] = dep.Name
		}
	}
}

func canonicalName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }
