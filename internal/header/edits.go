package header

// Edits are changes to a message's fields. Each removes the fields of its name and, unless
// its value is empty, puts itself in their place.
type Edits []Field

// Set returns the edits with one more, which gives the field that value.
func (e Edits) Set(name, value string) Edits { return append(e, Field{Name: name, Value: value}) }

// Remove returns the edits with one more, which removes the field.
func (e Edits) Remove(name string) Edits { return e.Set(name, "") }

// Touch reports whether fields of that name are replaced or removed.
func (e Edits) Touch(name string) bool {
	for i := range e {
		if Is(e[i].Name, name) {
			return true
		}
	}
	return false
}
