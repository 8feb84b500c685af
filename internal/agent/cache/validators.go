package cache

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/internal/header"
)

// finding is what a response's head shows of a stored answer.
type finding uint8

const (
	unknown finding = iota
	current
	outdated
)

func currentIf(same bool) finding {
	if same {
		return current
	}
	return outdated
}

// compare follows RFC 9111, sections 4.3.4 and 4.3.5.
func (e *entry) compare(request header.List, status int, response header.List) finding {
	if status == http.StatusPreconditionFailed {
		if e.meetsPreconditions(request) {
			return outdated
		}
		return unknown
	}
	found := e.compareValidators(response)
	// A date is no proof where the caller gave a tag: two versions may share a second.
	tagMissing := response.Get("etag") == "" && request.Get("if-none-match") != ""
	switch {
	case status == http.StatusNotModified && (found == unknown || tagMissing):
		// The caller has the current answer, so the entry stays only if it is that one.
		return currentIf(e.isHeldBy(request))
	case found != unknown:
		return found
	}
	length := response.Get("content-length")
	if status == http.StatusPartialContent {
		_, length, _ = strings.Cut(response.Get("content-range"), "/")
	}
	size, err := strconv.Atoi(length)
	if err == nil && size > 0 && size != len(e.Body) { // some servers say 0 to every HEAD
		return outdated
	}
	return unknown
}

func (e *entry) compareValidators(response header.List) finding {
	tag := response.Get("etag")
	if tag != "" && e.tag() != "" {
		return currentIf(sameTag(tag, e.tag()))
	}
	return e.compareDate(response, "last-modified")
}

// compareDate compares the named field with the entry's Last-Modified.
func (e *entry) compareDate(fields header.List, name string) finding {
	other, given := date(fields, name)
	own, known := date(e.Fields, "last-modified")
	if !given || !known {
		return unknown
	}
	return currentIf(other.Equal(own))
}

// isHeldBy reports whether a conditional request names the entry, and no other version.
func (e *entry) isHeldBy(request header.List) bool {
	held := entityTags(request, "if-none-match")
	if len(held) > 0 {
		return len(held) == 1 && sameTag(held[0], e.tag())
	}
	return e.compareDate(request, "if-modified-since") == current
}

func (e *entry) tag() string { return e.Fields.Get("etag") }

func (e *entry) unmodifiedSince(t time.Time) bool {
	modified, known := date(e.Fields, "last-modified")
	return known && !modified.After(t)
}

// sameTag is the weak comparison of RFC 9110, section 8.8.3.2.
func sameTag(a, b string) bool {
	return b != "" && strings.TrimPrefix(a, "W/") == strings.TrimPrefix(b, "W/")
}

func sameStrongTag(a, b string) bool { return a == b && !strings.HasPrefix(a, "W/") }

// entityTags returns the members of every field of that name. A tag may hold commas
// within its quotes, and many servers' tags have no quotes.
func entityTags(fields header.List, name string) (tags []string) {
	for _, field := range fields {
		if !header.Is(field.Name, name) {
			continue
		}
		start, quoted := 0, false
		for i, c := range []byte(field.Value) {
			switch {
			case c == '"':
				quoted = !quoted
			case c == ',' && !quoted:
				tags = appendTag(tags, field.Value[start:i])
				start = i + 1
			}
		}
		tags = appendTag(tags, field.Value[start:])
	}
	return tags
}

func appendTag(tags []string, text string) []string {
	tag := header.Trim(text)
	if tag == "" {
		return tags
	}
	return append(tags, tag)
}
