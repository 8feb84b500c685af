package sweep

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// quickly is how long an error takes.
const quickly = time.Millisecond

// usual returns a healthy attempt's latency.
func (t traffic) usual(r *request, attempt int) time.Duration {
	return time.Duration(float64(t.latency) * (0.5 + chance(t.seed, r.id, attempt)))
}

// failing returns a server that is healthy but where broken says so: there it answers
// with status after wait.
func (t traffic) failing(wait time.Duration, status int, broken func(now time.Duration, r *request, attempt int) bool) server {
	return func(now time.Duration, r *request, attempt int) (time.Duration, int) {
		if now >= 0 && broken(now, r, attempt) {
			return wait, status
		}
		return t.usual(r, attempt), 200
	}
}

func during(length time.Duration) func(time.Duration, *request, int) bool {
	return func(now time.Duration, _ *request, _ int) bool { return now < length }
}

func unwatched(_ time.Duration, r *request, _ int) bool { return !r.watched }

// queueing returns a server that serves calls in turn, abandoned ones too. For length it
// has only share of the capacity that it needs, and after that headroom times as much as it needs.
func (t traffic) queueing(share, headroom float64, length time.Duration) server {
	needed := t.perSecond * t.latency.Seconds()
	workers := int(math.Ceil(needed * share))
	// Whole workers are slowed to give exactly that share.
	slowdown := float64(workers) / (needed * share)
	busyUntil := make([]time.Duration, workers)
	restored := max(int(math.Ceil(needed*headroom)), workers)
	pace := float64(restored) / (needed * headroom)
	return func(now time.Duration, r *request, attempt int) (time.Duration, int) {
		work := t.usual(r, attempt)
		if now < 0 {
			return work, 200
		}
		first := slices.Index(busyUntil, slices.Min(busyUntil))
		if max(now, busyUntil[first]) >= length && len(busyUntil) < restored {
			busyUntil = slices.Concat(busyUntil, slices.Repeat([]time.Duration{length}, restored-workers))
			first = workers
		}
		begins := max(now, busyUntil[first])
		if begins < length {
			work = time.Duration(float64(work) * slowdown)
		} else {
			work = time.Duration(float64(work) * pace)
		}
		busyUntil[first] = begins + work
		return busyUntil[first] - now, 200
	}
}

// slowed returns a server whose answers take factor times as long.
func (t traffic) slowed(factor float64) server {
	return func(now time.Duration, r *request, attempt int) (time.Duration, int) {
		if now < 0 {
			return t.usual(r, attempt), 200
		}
		return seconds(factor * t.usual(r, attempt).Seconds()), 200
	}
}

// shards breaks a share of the items, every time.
func (t traffic) shards(share float64) func(time.Duration, *request, int) bool {
	return func(_ time.Duration, r *request, _ int) bool { return chance(t.seed, r.id, 200) < share }
}

// flaky breaks one attempt in ten.
func (t traffic) flaky(_ time.Duration, r *request, attempt int) bool {
	return chance(t.seed, r.id, 100+attempt) < 0.1
}

// items is one operation, with an id in its path.
func items(id int, _ float64) request { return request{path: fmt.Sprint("/items/", id), watched: true} }

// twoRoutes gives a share of the calls to one path, and the rest to another that is watched.
func twoRoutes(share float64) func(int, float64) request {
	return func(_ int, luck float64) request {
		if luck < share {
			return request{path: "/report"}
		}
		return request{path: "/pay", watched: true}
	}
}

// twoDependencies gives half of the calls to so many paths of one dependency, and the
// rest to another that is watched.
func twoDependencies(paths int) func(int, float64) request {
	return func(_ int, luck float64) request {
		if luck >= 0.5 {
			return request{dependency: 1, path: "/pay", watched: true}
		}
		return request{path: wordPath(int(2 * luck * float64(paths)))}
	}
}

// manyPathsAndOne gives a share of the calls to a hundred paths, and the rest to one that is watched.
func manyPathsAndOne(share float64) func(int, float64) request {
	return func(_ int, luck float64) request {
		if luck >= share {
			return request{path: "/pay", watched: true}
		}
		return request{path: wordPath(int(100 * luck / share))}
	}
}

// wordPath returns one of 512 paths that differ in words, and not in ids.
func wordPath(n int) string {
	word := func(n int) string { return "/part" + string(rune('k'+n%8)) }
	return word(n) + word(n/8) + word(n/64)
}

// pool returns the threads of a caller that has three times what it needs, and ten more.
func (t traffic) pool() int { return 10 + int(3*t.perCaller()*t.latency.Seconds()) }

// oneBadItem asks for one item again and again, and now and then for another that is watched.
func oneBadItem(share float64) func(int, float64) request {
	return func(id int, luck float64) request {
		if luck < share {
			return request{path: "/items/0"}
		}
		return items(id+1, luck)
	}
}
