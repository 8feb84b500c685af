// Package window counts events over a sliding span of time.
package window

import "time"

// buckets is a window's resolution: an event is forgotten after between nine and
// ten tenths of the window's length.
const buckets = 10

// Counts are calls, and those among them that were of note.
type Counts struct{ Calls, Failures, Slow, Retries int }

func (c *Counts) add(other Counts, sign int) {
	c.Calls += sign * other.Calls
	c.Failures += sign * other.Failures
	c.Slow += sign * other.Slow
	c.Retries += sign * other.Retries
}

// Window sums recent Counts. Its length is an argument, so changing it keeps the
// counts. The zero value is empty. It is not safe for concurrent use.
type Window struct {
	buckets [buckets]Counts
	head    int
	began   time.Time // of the bucket at head
	sum     Counts
}

// Add records counts, and returns the sum over the last length.
func (w *Window) Add(now time.Time, length time.Duration, counts Counts) Counts {
	width := max(length/buckets, 1)
	if age := now.Sub(w.began); age >= length {
		*w = Window{began: now}
	} else {
		for ; age >= width; age -= width {
			w.head = (w.head + 1) % buckets
			w.sum.add(w.buckets[w.head], -1)
			w.buckets[w.head] = Counts{}
			w.began = w.began.Add(width)
		}
	}
	w.buckets[w.head].add(counts, 1)
	w.sum.add(counts, 1)
	return w.sum
}
