package breaker

import (
	"slices"
	"time"
)

// run is a breaker's failures since its last success.
type run struct {
	// hangs are among the failures.
	failures, hangs int
	// first is the number of the first failed call, which began at began.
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

	addresses, targets hashes
}

// variant is what may differ between the calls of one operation.
type variant struct{ address, target uint64 }

// isNew reports whether the run says little of such a call, since it is made of a
// few others: one bad item that the app asks for again and again, one host of a
// wildcard, or the long polls of a path that also serves plain reads.
func (r *run) isNew(v variant) bool { return r.addresses.lacks(v.address) || r.targets.lacks(v.target) }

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
