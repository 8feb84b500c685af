package recommend

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
)

// Operation is a step of a JSON patch (RFC 6902). A merge patch would replace
// the whole list of dependencies.
type Operation = jsonpatch.Operation

// place is a dependency or route. A patch finds it by position, so guards make
// the patch fail if the policy has been reordered since.
type place struct {
	path   string
	guards []Operation
}

func (p place) element(list string, index int, name string) place {
	path := fmt.Sprintf("%s/%s/%d", p.path, list, index)
	return place{path, append(slices.Clip(p.guards), jsonpatch.NewOperation("test", path+"/name", name))}
}

func (a *adviser) dependencyPlace() place {
	return place{path: "/spec"}.element("dependencies", a.index, a.spec.Name)
}

func (a *adviser) routePlace(index int) place {
	return a.dependencyPlace().element("routes", index, a.spec.Routes[index].Name)
}

// appendDependency returns the operations that add one at that index, which is the list's end.
func appendDependency(policy *v1alpha1.ResiliencePolicy, index int, dep *v1alpha1.Dependency) []Operation {
	if index > 0 {
		return []Operation{jsonpatch.NewOperation("add", "/spec/dependencies/-", dep)}
	}
	// This would replace a list that has been added since.
	return []Operation{
		jsonpatch.NewOperation("test", "/metadata/generation", policy.Generation),
		jsonpatch.NewOperation("add", "/spec/dependencies", []*v1alpha1.Dependency{dep}),
	}
}

// set returns the operations that set a field of a block, and add the block if need be.
func set[T int | string](at place, block string, exists bool, field string, value T) []Operation {
	add := jsonpatch.NewOperation("add", at.path+"/"+block, map[string]T{field: value})
	if exists {
		add = jsonpatch.NewOperation("add", at.path+"/"+block+"/"+field, value)
	}
	return append(slices.Clip(at.guards), add)
}

// Patch returns the operations of every change.
func (r Recommendation) Patch() []Operation {
	patch := []Operation{}
	for _, change := range r.Changes {
		patch = append(patch, change.Operations...)
	}
	return patch
}

// YAML returns the patch with its grounds in comments.
func (r Recommendation) YAML() (string, error) {
	var out strings.Builder
	comment := func(text string) { fmt.Fprintf(&out, "# %s\n", display.Printable(text)) }
	comment(fmt.Sprintf("A JSON patch for policy %s, from the calls that %s seen since starting.", r.Policy, display.Count(r.Agents, "agent has", "agents have")))
	for _, skipped := range r.Skipped {
		comment("No advice on " + skipped + ".")
	}
	for _, change := range r.Changes {
		out.WriteByte('\n')
		comment(change.Why)
		for _, op := range change.Operations {
			value, err := json.Marshal(op.Value)
			if err != nil {
				return "", err
			}
			fmt.Fprintf(&out, "- {op: %s, path: %s, value: %s}\n", op.Operation, op.Path, value)
		}
	}
	if len(r.Changes) == 0 {
		out.WriteString("[]\n")
	}
	return out.String(), nil
}
