package explain

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// Value is one setting of a call.
type Value struct {
	// Field is its path in a dependency, such as "retry.maxAttempts".
	Field string `json:"field"`
	Value string `json:"value"`
	// From is the last layer that decided it.
	From string `json:"from"`
	// Implied means that the layer does not write the field, and moves it by
	// what it does write, as a long response timeout stretches the total.
	Implied bool `json:"implied,omitempty"`
}

// Origin names the value's layer for people to read.
func (v Value) Origin() string {
	if v.Implied {
		return "implied by " + v.From
	}
	return v.From
}

// Chosen returns the settings that are not built in. They are those of a request, or on TCP
// of a connection. layers are from render.Layers.
func Chosen(layers []render.Layer) []Value {
	kind := request
	if layers[0].Result.TCP {
		kind = connection
	}
	return slices.DeleteFunc(values(layers, kind), func(v Value) bool { return v.From == render.BuiltInLayer })
}

// values returns the settings that bear on a call, as the last layer leaves them.
func values(layers []render.Layer, kind kind) []Value {
	var current []Value
	for i := range layers {
		layer := &layers[i]
		before := map[string]Value{}
		for _, value := range current {
			before[value.Field] = value
		}
		written, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&layer.Written) // as any API type does
		current = settings(&layer.Result, kind)
		for j := range current {
			value, was := &current[j], before[current[j].Field]
			_, writes, _ := unstructured.NestedFieldNoCopy(written, strings.Split(value.Field, ".")...)
			switch {
			case value.Value == was.Value && (!writes || value.Value == display.None): // it may be written for other kinds of call
				*value = was
			case writes || i == 0:
				value.From = layer.Name
			case was.Field == "": // a default within a block that this layer adds
				value.From = render.BuiltInLayer
			default:
				value.From = layer.Name
				value.Implied = true
			}
		}
	}
	return current
}

// deliveredValues is values for a policy of which only the rendering is left.
func deliveredValues(policy *agentconfig.Policy, dep agentconfig.Dependency, route *agentconfig.Route, kind kind) []Value {
	if dep.Routes = nil; route != nil {
		dep.Routes = []agentconfig.Route{*route}
	}
	all := settings(&dep, kind)
	for i := range all {
		all[i].From = fmt.Sprint("generation ", policy.Generation)
	}
	return all
}
