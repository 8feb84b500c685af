package agentconfig

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// Fields is a tree of JSON member names, in which a list stands for its
// elements and a leaf is nil. An agent announces the Fields of its Document
// type, so a newer operator knows what to leave out with no table of versions.
type Fields map[string]Fields

// KnownFields returns the members of a Document in this build.
func KnownFields() Fields { return fieldsOf(reflect.TypeFor[Document]()) }

func fieldsOf(t reflect.Type) Fields {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return nil
	}
	fields := Fields{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" && !field.Anonymous {
			fields[name] = fieldsOf(field.Type)
		}
	}
	return fields
}

// Covers reports whether f has every member that other has.
func (f Fields) Covers(other Fields) bool {
	for name, below := range other {
		if own, ok := f[name]; !ok || !own.Covers(below) {
			return false
		}
	}
	return true
}

// Restrict returns an encoded document without the members that f lacks, and
// the sorted paths of those that were there.
func (f Fields) Restrict(document []byte) (restricted []byte, lacking []string, err error) {
	restricted, err = f.restrict(document, KnownFields(), "", &lacking)
	slices.Sort(lacking)
	return restricted, slices.Compact(lacking), err
}

func (f Fields) restrict(value json.RawMessage, all Fields, path string, lacking *[]string) (json.RawMessage, error) {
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
			if elements[i], err = f.restrict(elements[i], all, path, lacking); err != nil {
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
		} else if members[name], err = below.restrict(member, all[name], path+name+".", lacking); err != nil {
			return nil, err
		}
	}
	return json.Marshal(members)
}
