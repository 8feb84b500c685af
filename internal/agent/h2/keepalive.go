package h2

import (
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
)

const (
	// checkEvery is the step in which a link's silence is measured.
	checkEvery = 5 * time.Second
	// A link with open streams is pinged after pingAfter of silence, and is dead
	// after pingTimeout more.
	pingAfter   = 15 * time.Second
	pingTimeout = 20 * time.Second
	// gRPC servers hang up on a client that keeps pinging within five minutes
	// while they have sent nothing on any stream (gRFC A8).
	pingAgainAfter = 5*time.Minute + checkEvery
)

type keepaliveVerdict uint8

const (
	linkWell keepaliveVerdict = iota
	linkIdle
	linkNeedsPing
	linkDead
)

// keepalive judges a link by what it has read.
type keepalive struct {
	frames, answers uint64
	silent          time.Duration // since the last frame
	nextPing        time.Duration // until another is allowed
	unanswered      time.Duration // since the ping that is out, if pinged
	pinged          bool
}

// check is called every checkEvery with a connection's counts.
func (p *keepalive) check(frames, answers uint64, busy bool) keepaliveVerdict {
	p.silent, p.unanswered, p.nextPing = p.silent+checkEvery, p.unanswered+checkEvery, p.nextPing-checkEvery
	if frames != p.frames {
		p.silent, p.pinged = 0, false
	}
	if answers != p.answers {
		p.nextPing = 0
	}
	p.frames, p.answers = frames, answers
	switch {
	case p.pinged && p.unanswered >= pingTimeout:
		return linkDead
	case !busy && p.silent >= upstream.MaxIdle:
		return linkIdle
	case busy && p.silent >= pingAfter && p.nextPing <= 0:
		p.pinged, p.unanswered, p.nextPing = true, 0, pingAgainAfter
		return linkNeedsPing
	}
	return linkWell
}
