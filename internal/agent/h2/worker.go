package h2

import (
	"slices"
	"sync"
	"time"
)

// shrinkEvery is how often workers that were not needed meanwhile are ended.
const shrinkEvery = 2 * time.Second

// sleeper lets a goroutine wait for its streams or a deadline.
type sleeper struct {
	wake chan struct{}
	// alarm signals wake at alarmAt. It is left running from call to call,
	// since a needless waking is harmless and rare.
	alarm   *time.Timer
	alarmAt time.Time
}

// newSleeper returns one whose alarm must be stopped.
func newSleeper() *sleeper {
	w := &sleeper{wake: make(chan struct{}, 1)}
	w.alarm = time.AfterFunc(time.Hour, func() { signal(w.wake) })
	return w
}

// sleep returns the time once a stream has changed or until has come, or
// sooner. A zero until is never.
func (w *sleeper) sleep(now, until time.Time) time.Time {
	if !until.IsZero() && (!w.alarmAt.After(now) || until.Before(w.alarmAt)) {
		w.alarmAt = until
		w.alarm.Reset(time.Until(until))
	}
	<-w.wake
	return now.Add(time.Since(now)) // one clock read, where time.Now has two
}

// worker is a goroutine that carries one call at a time.
type worker struct {
	*sleeper
	jobs chan job
}

func (w *worker) run(workers *workerPool) {
	defer w.alarm.Stop()
	x := new(exchange)
	for j := range w.jobs {
		x.sleeper, x.job = w.sleeper, j
		x.serve()
		*x = exchange{}
		workers.put(w)
		j.session.calls.Done()
	}
}

// workerPool holds the workers that are between calls, of whatever connection. Reuse
// spares each call the growing of a goroutine's stack.
type workerPool struct {
	mu   sync.Mutex
	idle []*worker // the most recently used last
	// spare is the fewest that were idle since it last shrank.
	spare     int
	shrinking *time.Timer // nil while none is due
	closed    bool
}

// take returns a worker that waits for a job.
func (c *workerPool) take() (w *worker) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(c.idle) - 1; last >= 0 {
		w, c.idle, c.spare = c.idle[last], c.idle[:last], min(c.spare, last)
	} else {
		w = &worker{sleeper: newSleeper(), jobs: make(chan job, 1)}
		go w.run(c)
	}
	return w
}

func (c *workerPool) put(w *worker) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		close(w.jobs)
	} else if c.idle = append(c.idle, w); c.shrinking == nil {
		c.shrinking = time.AfterFunc(shrinkEvery, c.shrink)
	}
}

func (c *workerPool) shrink() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.idle[:c.spare] {
		close(w.jobs)
	}
	c.idle = slices.Clone(c.idle[c.spare:])
	if c.spare = len(c.idle); c.spare == 0 {
		c.shrinking = nil
	} else {
		c.shrinking.Reset(shrinkEvery)
	}
}

// close ends the idle workers, and each of the others after its call.
func (c *workerPool) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.idle {
		close(w.jobs)
	}
	c.idle, c.spare, c.closed = nil, 0, true
}
