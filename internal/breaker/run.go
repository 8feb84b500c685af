package breaker

import (
	"hash/maphash"
	"slices"
	"strings"
	"time"
)

// run is a breaker's failures since its last success.
type run struct {
	// hangs are among the failures.
	failures, hangs int
	// first is the number of the first failed call, which failed at began.
	first uint64
	began time.Time
	// patience is the longest that a hang lasted, and stuck the most calls that
	// were waiting when one ended.
	patience time.Duration
	stuck    int
	// unanswered says that some hang had no answer, so that a caller's patience is known.
	unanswered bool
	// overload says that a queue grew before the hangs began.
	overload bool
	// hasFallback is as in Subject.
	hasFallback bool

	// variants holds, for each part of a variant, the values that the failed calls had.
	variants [variantParts]hashes
}

// A variant is what may differ between the calls of one operation: hashes of the address,
// of the names in the query, and of the whole target.
type variant [variantParts]uint64

const variantParts = 3

var seed = maphash.MakeSeed()

func variantOf(call *Subject) variant {
	var names uint64
	_, query, _ := strings.Cut(call.Target, "?")
	for parameter := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(parameter, "=")
		names += maphash.String(seed, name)
	}
	return variant{maphash.String(seed, call.Address), names, maphash.String(seed, call.Target)}
}

func (r *run) addVariant(call *Subject) {
	for part, hash := range variantOf(call) {
		r.variants[part].add(hash)
	}
}

// isNew reports whether the run says little of such a call, since it is made of a
// few others: one host of a wildcard, the long polls of a path that also serves plain
// reads, or one bad item that the app asks for again and again.
func (r *run) isNew(call *Subject) bool {
	for part, hash := range variantOf(call) {
		if r.variants[part].lacks(hash) {
			return true
		}
	}
	return false
}

// hashes is a small set. Once it is full, it stands for every value.
type hashes struct {
	values [8]uint64
	n      int
}

func (h *hashes) lacks(value uint64) bool {
	return h.n < len(h.values) && !slices.Contains(h.values[:h.n], value)
}

func (h *hashes) add(value uint64) {
	if h.lacks(value) {
		h.values[h.n] = value
		h.n++
	}
}
