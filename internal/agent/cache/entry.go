package cache

import (
	"slices"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/internal/header"
)

// What an entry and each of its fields cost beyond their text, about.
const entryOverhead, fieldOverhead = 640, 48

// entry is a stored answer. It never changes once it is in a Store.
type entry struct {
	Answer
	key     Key
	variant digest
	// received is when the dependency last sent or confirmed the answer, and
	// initialAge the Age that it had then.
	received   time.Time
	initialAge time.Duration
}

// newEntry returns one with no body yet.
func newEntry(key Key, request header.List, status int, response header.List) *entry {
	key.url = strings.Clone(key.url) // a part of the request's head would pin all of it uncounted
	e := &entry{key: key, Answer: Answer{Status: status}, received: time.Now(), initialAge: ageOf(response)}
	for _, field := range response {
		if !named(field, "age", "set-cookie", "set-cookie2", "content-length", "trailer") &&
			!header.HopByHop(field.Name) && !response.Has("connection", field.Name) {
			e.Fields = e.Fields.With(strings.Clone(field.Name), strings.Clone(field.Value))
		}
	}
	e.variant = variantOf(request, e.Fields)
	return e
}

// renewed returns the entry as a response that confirms it leaves it: as young as that,
// and with its fields, but for those that describe a body (RFC 9111, section 3.2).
func (e *entry) renewed(request, response header.List) *entry {
	newer := newEntry(e.key, request, e.Status, response)
	updates := slices.DeleteFunc(newer.Fields, func(field header.Field) bool {
		return describesBody(field) || named(field, "etag", "content-range")
	})
	updated := func(field header.Field) bool {
		return slices.ContainsFunc(updates, func(update header.Field) bool { return header.Is(update.Name, field.Name) })
	}
	newer.Fields = append(without(e.Fields, updated), updates...)
	newer.Body = e.Body
	newer.variant = variantOf(request, newer.Fields)
	return newer
}

func (e *entry) size() int64 {
	size := entryOverhead + len(e.key.url) + cap(e.Body)
	for _, field := range e.Fields {
		size += fieldOverhead + len(field.Name) + len(field.Value)
	}
	return int64(size)
}

func describesBody(field header.Field) bool {
	return named(field, "content-type", "content-encoding", "content-language") || isChecksum(field)
}

func isChecksum(field header.Field) bool { return named(field, "content-digest", "content-md5") }

func named(field header.Field, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return header.Is(name, field.Name) })
}

// without returns a copy of fields less the unwanted ones.
func without(fields header.List, unwanted func(header.Field) bool) header.List {
	return slices.DeleteFunc(slices.Clone(fields), unwanted)
}
