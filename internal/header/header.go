// Package header reads the fields of an HTTP message, of any version, without
// changing their case or order.
package header

import (
	"errors"
	"iter"
	"strings"

	"golang.org/x/net/http2/hpack"
)

// MaxBytes bounds a head or a trailer section.
const MaxBytes = 128 << 10

// ErrTooLarge means that a head is over MaxBytes.
var ErrTooLarge = errors.New("the head is larger than 128 KiB")

// Field is one line of a head. It is HPACK's type so that HTTP/2 copies nothing.
type Field = hpack.HeaderField

// List is a message's fields in the order in which they came.
type List []Field

// Is compares field names, or other tokens, ignoring ASCII case.
func Is(a, b string) bool { return len(a) == len(b) && strings.EqualFold(a, b) }

// Get returns the first value of the named field, or "".
func (l List) Get(name string) string {
	for i := range l {
		if Is(l[i].Name, name) {
			return l[i].Value
		}
	}
	return ""
}

// With returns the list with one more field, as append does.
func (l List) With(name, value string) List { return append(l, Field{Name: name, Value: value}) }

// Members yields the comma-separated members of every field of that name.
func (l List) Members(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range l {
			if !Is(l[i].Name, name) {
				continue
			}
			for member := range strings.SplitSeq(l[i].Value, ",") {
				if !yield(Trim(member)) {
					return
				}
			}
		}
	}
}

// Has reports whether token is among the members of the named field, with or
// without a value as in "max-age=5".
func (l List) Has(name, token string) bool {
	for member := range l.Members(name) {
		if key, _, _ := strings.Cut(member, "="); Is(key, token) {
			return true
		}
	}
	return false
}

// MediaType returns Content-Type without its parameters.
func (l List) MediaType() string {
	mediaType, _, _ := strings.Cut(l.Get("content-type"), ";")
	return Trim(mediaType)
}

// HopByHop reports whether the field describes one connection, and not the
// message (RFC 9110, section 7.6.1).
func HopByHop(name string) bool {
	return Is(name, "connection") || Is(name, "keep-alive") || Is(name, "proxy-connection") ||
		Is(name, "transfer-encoding") || Is(name, "upgrade")
}

// Trim removes the spaces and tabs around a value.
func Trim(s string) string {
	for s != "" && (s[0] == ' ' || s[0] == '\t') {
		s = s[1:]
	}
	for s != "" && (s[len(s)-1] == ' ' || s[len(s)-1] == '\t') {
		s = s[:len(s)-1]
	}
	return s
}
