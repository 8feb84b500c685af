// Package discover turns what a policy's pods use with no rule into dependencies to add to it.
package discover

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

// Additions are the dependencies that one policy lacks.
type Additions struct {
	Namespace    string                `json:"namespace"`
	Name         string                `json:"name"`
	Dependencies []v1alpha1.Dependency `json:"dependencies"`
	// first says that the policy has no dependencies yet.
	first bool
}

// For returns a dependency for each entry of the policy's status.unprotected that it does not name
// by now. Their names differ from each other and from the policy's own.
func For(policy *v1alpha1.ResiliencePolicy) Additions {
	additions := Additions{Namespace: policy.Namespace, Name: policy.Name, first: len(policy.Spec.Dependencies) == 0}
	taken := map[v1alpha1.Name]bool{v1alpha1.OverrideAll: true}
	for i := range policy.Spec.Dependencies {
		taken[policy.Spec.Dependencies[i].Name] = true
	}
	for _, target := range policy.Status.Unprotected {
		dep := dependencyFor(target, policy.Namespace)
		if slices.ContainsFunc(policy.Spec.Dependencies, func(other v1alpha1.Dependency) bool { return covers(&other, &dep, policy.Namespace) }) {
			continue
		}
		dep.Name = freeName(&dep, taken)
		taken[dep.Name] = true
		additions.Dependencies = append(additions.Dependencies, dep)
	}
	return additions
}

func dependencyFor(target v1alpha1.UnprotectedTarget, namespace string) v1alpha1.Dependency {
	dep := v1alpha1.Dependency{Port: target.Port}
	dep.Host = target.Address
	dep.Service = target.Service.DeepCopy()
	if dep.Service != nil && dep.Service.Namespace == namespace {
		dep.Service.Namespace = ""
	}
	return dep
}

// covers reports whether a names the target of b, which has one port.
func covers(a, b *v1alpha1.Dependency, namespace string) bool {
	if a.Port != b.Port && !slices.Contains(a.Ports, intstr.FromInt32(b.Port)) {
		return false
	}
	if a.Service == nil || b.Service == nil {
		return a.Host == b.Host
	}
	return a.Service.Name == b.Service.Name && cmp.Or(a.Service.Namespace, namespace) == cmp.Or(b.Service.Namespace, namespace)
}

// freeName is the Service's name or the address, and then that with the port and with a count.
func freeName(dep *v1alpha1.Dependency, taken map[v1alpha1.Name]bool) v1alpha1.Name {
	base := "ip-" + strings.Trim(strings.NewReplacer(".", "-", ":", "-").Replace(dep.Host), "-")
	if dep.Service != nil {
		base = dep.Service.Name
	}
	name, suffix := v1alpha1.Name(base), fmt.Sprint("-", dep.Port)
	for n := 2; taken[name]; n++ {
		name = v1alpha1.Name(base[:min(len(base), validation.DNS1123LabelMaxLength-len(suffix))] + suffix)
		suffix = fmt.Sprint("-", dep.Port, "-", n)
	}
	return name
}

// Lines returns a comment, and YAML that fits at the end of the policy's dependencies, or of a spec with none.
func (a Additions) Lines() []string {
	lines := []string{fmt.Sprintf("  # For spec.dependencies of %s/%s", a.Namespace, a.Name)}
	if a.first {
		lines = append(lines, "  dependencies:")
	}
	for i := range a.Dependencies {
		dep := &a.Dependencies[i]
		lines = append(lines, "  - name: "+scalar(string(dep.Name)))
		switch {
		case dep.Service == nil:
			lines = append(lines, fmt.Sprintf("    host: %q  # write its DNS name, if it has one", dep.Host))
		case dep.Service.Namespace == "":
			lines = append(lines, fmt.Sprintf("    service: {name: %s}", scalar(dep.Service.Name)))
		default:
			lines = append(lines, fmt.Sprintf("    service: {name: %s, namespace: %s}", scalar(dep.Service.Name), scalar(dep.Service.Namespace)))
		}
		lines = append(lines, fmt.Sprint("    port: ", dep.Port))
	}
	return lines
}

// scalar quotes a name that YAML would take for something else, such as "no" or "123".
func scalar(name string) string {
	text, _ := yaml.Marshal(name) // a string always can be
	return strings.TrimSpace(string(text))
}
