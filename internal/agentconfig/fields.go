package agentconfig

import (
	"encoding"
	"reflect"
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
