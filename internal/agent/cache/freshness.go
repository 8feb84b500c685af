package cache

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/internal/header"
)

// servableStale follows RFC 9111, sections 4.1 and 4.2.4.
func servableStale(response header.List) bool {
	for _, directive := range []string{"no-store", "no-cache", "must-revalidate", "proxy-revalidate"} {
		if response.Has("cache-control", directive) {
			return false
		}
	}
	for coding := range response.Members("transfer-encoding") {
		if !header.Is(coding, "chunked") {
			return false // the body could not be framed anew
		}
	}
	return !response.Has("vary", "*")
}

// usable reports whether the entry may answer a request that has failed. The strictest of
// three limits holds: the policy's on its age, and the dependency's and the caller's on
// the time since it went stale (RFC 5861, section 4).
func (e *entry) usable(request header.List, maxStale time.Duration) bool {
	if request.Has("cache-control", "no-cache") || request.Has("cache-control", "no-store") || request.Has("pragma", "no-cache") {
		return false
	}
	age := e.age()
	for _, fields := range []header.List{e.Fields, request} {
		limit, given := directive(fields, "stale-if-error")
		if given && age >= e.lifetime()+limit {
			return false
		}
	}
	return age <= maxStale
}

// age includes the time in earlier caches. It does not use Date, which would make it
// depend on two clocks.
func (e *entry) age() time.Duration { return e.initialAge + time.Since(e.received) }

// lifetime returns the age at which the answer goes stale (RFC 9111, section 4.2.1).
// Callers share no answers, so s-maxage does not apply.
func (e *entry) lifetime() time.Duration {
	maxAge, given := directive(e.Fields, "max-age")
	if given {
		return maxAge
	}
	expires, given := date(e.Fields, "expires")
	if !given {
		return 0
	}
	sent, given := date(e.Fields, "date")
	if !given {
		sent = e.received
	}
	return min(max(expires.Sub(sent), 0), maxSeconds*time.Second)
}

// directive returns the least value of a Cache-Control directive that counts seconds.
func directive(fields header.List, name string) (least time.Duration, given bool) {
	for member := range fields.Members("cache-control") {
		key, text, _ := strings.Cut(member, "=")
		if !header.Is(key, name) {
			continue
		}
		value := seconds(strings.Trim(text, `"`))
		if !given || value < least {
			least = value
		}
		given = true
	}
	return least, given
}

// ageOf returns a response's Age, which is the first if it has several (RFC 9111, section 5.1).
func ageOf(response header.List) time.Duration {
	first, _, _ := strings.Cut(response.Get("age"), ",")
	return seconds(header.Trim(first))
}

// maxSeconds stands for any larger number (RFC 9111, section 1.2.2).
const maxSeconds = 1 << 31

// seconds returns zero for what is not a number.
func seconds(text string) time.Duration {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0
	}
	return time.Duration(min(n, maxSeconds)) * time.Second
}

func date(fields header.List, name string) (time.Time, bool) {
	text := fields.Get(name)
	if text == "" {
		return time.Time{}, false
	}
	t, err := http.ParseTime(text)
	return t, err == nil
}
