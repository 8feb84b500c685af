package executor

import "time"

const (
	// minProgress is how much of a body the dependency must take for that to show.
	// Less may be a late acknowledgement, or another stream's traffic.
	minProgress = 16 << 10
	// An Upload is first polled after firstPoll of silence, and then whenever the silence
	// has doubled, but at least pollsPerTimeout times before the deadline.
	firstPoll       = 250 * time.Millisecond
	pollsPerTimeout = 8
)

// Upload is a request's body in the buffers between the caller and the dependency.
type Upload interface {
	// Backlog returns a count of bytes that falls as the dependency reads. Only its
	// changes matter. A call that is answered promptly never asks.
	Backlog() int64
}

// uploadPoll finds out whether the dependency is still reading a body that has been written.
type uploadPoll struct {
	upload Upload // nil if there is nothing to poll
	// polled is zero until the upload has been polled since a body last moved. backlog is
	// then its count at the first poll or the last progress.
	polled  time.Time
	backlog int64
}

// nextPoll goes by the rules also for an observed call, which must note the same timeouts.
func (a *Attempt) nextPoll() Deadline {
	if a.upload.upload == nil || a.call.Mode == Bypass {
		return Deadline{}
	}
	deadline, last := a.call.RuleDeadline(a.wait()), a.upload.polled
	if deadline.At.IsZero() || deadline.Passed(last) {
		return Deadline{}
	}
	if last.IsZero() {
		last = a.moved
	}
	interval := min(max(firstPoll, last.Sub(a.moved)), deadline.Length/pollsPerTimeout)
	return Deadline{At: last.Add(interval)}.Sooner(deadline)
}

func (a *Attempt) poll(now time.Time) {
	p := &a.upload
	backlog := p.upload.Backlog()
	switch {
	case p.polled.IsZero():
		p.backlog = backlog
	case backlog <= p.backlog-minProgress:
		p.backlog = backlog
		a.Moved(now)
	}
	p.polled = now
}
