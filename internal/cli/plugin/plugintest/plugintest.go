// Package plugintest gives the tests of the plugin's packages their policies.
package plugintest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/manifest"
)

// Manifest returns a YAML document of a policy for every pod. spec is the rest
// of its spec, as the inside of a flow mapping.
func Manifest(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: breakwater.dev/v1alpha1, kind: ResiliencePolicy, metadata: {name: %s}, spec: {selector: {}, %s}}\n", name, spec)
}

// Policy returns the policy of Manifest, in the namespace "shop".
func Policy(t testing.TB, name, spec string) *v1alpha1.ResiliencePolicy {
	t.Helper()
	policy, _ := Objects(t, Manifest(name, spec))
	return policy
}

// Owner returns a YAML document of a ServicePolicy. metadata goes on from its name.
func Owner(metadata, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: breakwater.dev/v1alpha1, kind: ServicePolicy, metadata: {name: %s}, spec: {%s}}\n", metadata, spec)
}

// Defaults returns a YAML document of a ResilienceDefaults.
func Defaults(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: breakwater.dev/v1alpha1, kind: ResilienceDefaults, metadata: {name: %s}, spec: {%s}}\n", name, spec)
}

// Service returns a YAML document of a Service. ports is the inside of a flow sequence.
func Service(metadata, ports string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {ports: [%s]}}\n", metadata, ports)
}

// Objects returns the first policy of some documents, and the other objects. Their namespace is "shop".
func Objects(t testing.TB, documents ...string) (*v1alpha1.ResiliencePolicy, *related.Objects) {
	t.Helper()
	set := &manifest.Set{Namespace: "shop"}
	if err := set.Read("policy.yaml", strings.NewReader(strings.Join(documents, ""))); err != nil {
		t.Fatal(err)
	}
	objects := related.New("")
	objects.AddFiles(set)
	return set.Policies[0].ResiliencePolicy, objects
}
