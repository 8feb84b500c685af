package agentconfig

import (
	"encoding/json"
	"reflect"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
)

// Restrict returns an encoded document as an agent with these Fields can safely run it, and the
// sorted paths of the members that it uses and f lacks. Those are left out. Where such a
// member narrows a rule, the rule goes with it: see narrow.
func (f Fields) Restrict(document []byte) (restricted []byte, lacking []string, err error) {
	var doc Document
	if err := jsonv2.Unmarshal(document, &doc, format); err != nil {
		return nil, nil, err
	}
	known, policy := KnownFields(), f["policies"]
	if policy.has("packedDiscovered") && !policy["discovered"].Covers(known["policies"]["discovered"]) {
		// Nothing can be left out of what is packed.
		if err := doc.unpack(); err != nil {
			return nil, nil, err
		}
	}
	restricted, lacking, err = strip(&doc, f, known)
	if err != nil || len(lacking) == 0 {
		return restricted, nil, err
	}
	for i := range doc.Policies {
		p := &doc.Policies[i]
		p.Dependencies = policy["dependencies"].narrowAll(p.Dependencies)
		p.Discovered = policy["discovered"].narrowAll(p.Discovered)
	}
	restricted, _, err = strip(&doc, f, known)
	return restricted, lacking, err
}

func (f Fields) has(name string) bool {
	_, found := f[name]
	return found
}

// narrowAll edits dependencies for an agent that has these of a dependency's Fields.
func (f Fields) narrowAll(dependencies []Dependency) []Dependency {
	dependencies = slices.DeleteFunc(dependencies, func(d Dependency) bool { return d.Target.Range.IsValid() && !f["target"].has("range") })
	for i := range dependencies {
		f.narrow(&dependencies[i])
	}
	return dependencies
}

// narrow drops the routes that the agent would match too widely, and whatever would make it
// repeat a write that it cannot tell from one which must not be repeated.
func (f Fields) narrow(d *Dependency) {
	forbids := slices.ContainsFunc(d.Routes, func(r Route) bool { return r.Unrepeatable })
	blind := forbids && !f["routes"].has("unrepeatable")
	var kept []Route
	for i, route := range d.Routes {
		if _, lacking, _ := strip(route.Match, f["routes"], matchFields); len(lacking) > 0 { // a Match always encodes
			blind = blind || route.Unrepeatable
			continue
		}
		// A route that was dropped may have been an exception to this one.
		route.Idempotent = route.Idempotent && len(kept) == i
		kept = append(kept, route)
	}
	d.Routes = kept

	// All agents deliver from one queue. This one would deliver an unrepeatable write again, and
	// make a dead letter of a write for another port.
	mustNotQueue := blind || len(d.Target.MorePorts) > 0 && !f["target"].has("morePorts")
	if blind {
		d.Rules.Retry.spareWrites()
	}
	for i := range d.Routes {
		route := &d.Routes[i]
		if blind {
			route.Idempotent = false
			route.Rules.Retry.spareWrites()
		}
		if mustNotQueue {
			route.Rules.Fallback.Queue = nil
		}
	}
}

// spareWrites leaves no write that counts as idempotent.
func (r *Retry) spareWrites() {
	r.Methods = slices.DeleteFunc(r.Methods, Queueable)
	r.IdempotencyHeader = ""
}

var matchFields = fieldsOf(reflect.TypeFor[Match]())

// strip encodes a value, whose type has the Fields all, without the members that known lacks.
// It also returns the sorted paths of those that were there.
func strip[T any](value T, known, all Fields) (stripped []byte, lacking []string, err error) {
	stripped, err = Marshal(value)
	if err != nil {
		return nil, nil, err
	}
	stripped, err = known.strip(stripped, all, "", &lacking)
	slices.Sort(lacking)
	return stripped, slices.Compact(lacking), err
}

func (f Fields) strip(value json.RawMessage, all Fields, path string, lacking *[]string) (json.RawMessage, error) {
	if f.Covers(all) {
		return value, nil
	}
	var err error
	if len(value) > 0 && value[0] == '[' {
		var elements []json.RawMessage
		if err := json.Unmarshal(value, &elements); err != nil {
			return nil, err
		}
		for i := range elements {
			if elements[i], err = f.strip(elements[i], all, path, lacking); err != nil {
				return nil, err
			}
		}
		return json.Marshal(elements)
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(value, &members); err != nil {
		return nil, err
	}
	for name, member := range members {
		below, known := f[name]
		if !known {
			delete(members, name)
			*lacking = append(*lacking, path+name)
		} else if members[name], err = below.strip(member, all[name], path+name+".", lacking); err != nil {
			return nil, err
		}
	}
	return json.Marshal(members)
}
