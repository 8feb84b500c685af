package h2

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// poolKey keeps calls that are not enforced on links of their own, which the
// agent neither pings nor retires for a failure.
type poolKey struct {
	upstream.Endpoint
	enforced bool
	// rival links carry hedges, which must not wait at the pod that the first attempt does.
	rival bool
}

// pool shares links among calls. It dials when none has room, one dial at a time.
type pool struct {
	mu      sync.Mutex // taken before a link's
	links   map[poolKey][]*link
	dialing map[poolKey]chan struct{} // closed when the dial has ended
	closed  bool
}

// tryOpen starts a stream on a link that has room. Failing that, it returns the
// dial to wait for, or nothing if it is now this call's turn to dial.
func (p *pool) tryOpen(key poolKey, o opening, now time.Time) (*stream, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range slices.Backward(p.links[key]) {
		if s := l.open(o, now); s != nil {
			return s, nil
		}
	}
	if dial := p.dialing[key]; dial != nil {
		return nil, dial
	}
	if p.dialing == nil {
		p.links, p.dialing = map[poolKey][]*link{}, map[poolKey]chan struct{}{}
	}
	p.dialing[key] = make(chan struct{})
	return nil, nil
}

// open starts a stream, or returns the failed result. ctx stands for the caller.
// head is called anew after each wait, since it may hold a deadline.
func (s *Server) open(ctx context.Context, call *executor.Call, key poolKey, now time.Time, head func(now time.Time) opening) (*stream, outcome.Result) {
	stream, dial := s.pool.tryOpen(key, head(now), now)
	if stream != nil {
		return stream, outcome.Result{}
	}
	deadline := call.Deadline(executor.Connecting, now)
	for dial != nil {
		select {
		case <-dial:
		case <-ctx.Done():
			return nil, upstream.Failed(ctx, deadline, ctx.Err())
		case <-deadline.Timer():
			return nil, upstream.Failed(ctx, deadline, context.DeadlineExceeded)
		}
		now = time.Now()
		stream, dial = s.pool.tryOpen(key, head(now), now)
		if stream != nil {
			return stream, outcome.Result{}
		}
	}

	l, result := s.dial(ctx, deadline, key.Endpoint)
	if l != nil {
		now = time.Now()
		stream = l.open(head(now), now)
		if stream == nil {
			l.stop()
			result = outcome.Refused(errNoStreams)
		}
	}
	s.pool.dialled(key, l)
	return stream, result
}

func (s *Server) dial(ctx context.Context, deadline executor.Deadline, to upstream.Endpoint) (*link, outcome.Result) {
	socket, err := s.Dialer.Dial(ctx, deadline.At, to, upstream.HTTP2)
	if err != nil {
		return nil, upstream.Failed(ctx, deadline, err)
	}
	keep := context.AfterFunc(ctx, socket.Close)
	l, err := handshake(socket, deadline.At)
	if !keep() && err == nil { // closed at the last moment: no other call may get it
		l.stop()
		err = ctx.Err()
	}
	if err != nil {
		result := upstream.Failed(ctx, deadline, err)
		result.Unreachable = false // a dial alone would not show that this is over
		return nil, result
	}
	return l, outcome.Result{}
}

// dialled ends a turn to dial, and runs the link if there is one.
func (p *pool) dialled(key poolKey, l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.dialing[key])
	delete(p.dialing, key)
	if l == nil {
		return
	}
	p.links[key] = append(p.links[key], l)
	if p.closed {
		l.stop()
	}
	go l.supervise(key.enforced)
	go func() {
		l.read(l)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.links[key] = slices.DeleteFunc(p.links[key], func(other *link) bool { return other == l })
		if len(p.links[key]) == 0 {
			delete(p.links, key)
		}
	}()
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, links := range p.links {
		for _, l := range links {
			l.stop()
		}
	}
}
