package manifest

import (
	"strings"
	"testing"
)

func FuzzAnyInputGivesPoliciesOrNamedFaults(f *testing.F) {
	const policy = "{apiVersion: breakwater.dev/v1alpha1, kind: ResiliencePolicy, metadata: {name: a}, spec: {selector: {}}}\n"
	for _, seed := range []string{policy, "---\n---\n" + policy + "--- x\n", "{kind: List, items: [1, " + policy + "]}", "\xff\xfea\x00", "{apiVersion: v1, kind: Service, spec: 1}",
		"{apiVersion: breakwater.dev/v1alpha1, kind: ServicePolicy, metadata: {name: a}, spec: {routes: [&a {name: a, timeouts: {total: 5}}, {<<: *a, name: b, match: }]}}",
		"{apiVersion: breakwater.dev/v1alpha1, kind: ResilienceDefaults, metadata: {name: a}, spec: {namespaceSelector: {matchLabels: {a: }}}}",
		strings.Replace(policy, "{}", "{}, dependencies: [{name: a, host: 'https://a', port: 5%}]", 1),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		set := &Set{Namespace: "shop"}
		if err := set.Read("input", strings.NewReader(input)); err != nil && !strings.HasPrefix(err.Error(), "input: ") {
			t.Errorf("the error does not name the file: %v", err)
		}
		for _, policy := range set.Policies {
			if policy.Name == "" || policy.Namespace == "" {
				t.Errorf("admitted %+v", policy.ObjectMeta)
			}
		}
	})
}
