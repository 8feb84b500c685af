package h2

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// role is what a link is for. Links of different roles are never mixed.
type role uint8

const (
	// pairedRole is the one link that stands for a caller's connection.
	pairedRole role = iota
	// proxiedRole links carry the first attempts of a caller that names a host with each.
	proxiedRole
	// pooledRole links are shared, or carry one caller's retries and failovers. They and
	// hedgeRole links are the agent's own, so it pings them and closes those that are old.
	pooledRole
	// hedgeRole links keep hedges from waiting at the pod that the first attempt does.
	hedgeRole
)

type poolKey struct {
	upstream.Endpoint
	role role
}

// pool holds links: one caller's, or those that all share. It dials when none has room, one
// dial at a time.
type pool struct {
	// caller is nil in the shared pool.
	caller *session

	mu      sync.Mutex // taken before a link's
	links   map[poolKey][]*link
	dialing map[poolKey]chan struct{} // closed when the dial has ended
	closed  bool
}

// use finds or dials a link, and starts the stream of user on it unless that is nil. It
// returns a result with an Err if it cannot.
func (p *pool) use(ctx context.Context, a *dependency.Attempt, key poolKey, user *attempt) outcome.Result {
	now, connecting := a.Since(), false
	for {
		wait, state := p.tryUse(key, user, now)
		if state == used {
			if connecting {
				a.Connected(now)
			}
			return outcome.Result{}
		}
		// A caller that is ahead of the server's stream limit waits its turn, as it would direct.
		deadline := a.Call().Overall()
		if !connecting || state == full {
			a.Connecting(now)
			connecting = true
		}
		if state != full || !a.Call().Enforced() {
			deadline = a.Deadline()
		}
		if state == mustDial {
			return p.dial(ctx, a, key, user)
		}
		select {
		case <-wait:
			now = time.Now()
		case <-ctx.Done():
			return a.Abandoned(ctx.Err())
		case <-deadline.Timer():
			result := deadline.Expired()
			result.Unsent, result.Unreachable = true, state != full
			return result
		}
	}
}

// useState is what came of trying to use a link.
type useState uint8

const (
	used useState = iota
	// full and beingDialled come with a channel to wait on.
	full
	beingDialled
	// mustDial makes it this attempt's turn to dial.
	mustDial
)

func (p *pool) tryUse(key poolKey, user *attempt, now time.Time) (<-chan struct{}, useState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range slices.Backward(p.links[key]) {
		opened, room := l.open(user, now)
		if opened {
			return nil, used
		}
		if room != nil && key.role == pairedRole {
			return room, full
		}
	}
	if dial := p.dialing[key]; dial != nil {
		return dial, beingDialled
	}
	if p.dialing == nil {
		p.links, p.dialing = map[poolKey][]*link{}, map[poolKey]chan struct{}{}
	}
	p.dialing[key] = make(chan struct{})
	return nil, mustDial
}

// dial takes the attempt's turn to dial, and uses the new link.
func (p *pool) dial(ctx context.Context, a *dependency.Attempt, key poolKey, user *attempt) outcome.Result {
	l, result := handshake(ctx, a)
	if l == nil {
		p.dialled(key, nil)
		return result
	}
	switch key.role {
	case pairedRole:
		p.caller.adopt(l)
	case pooledRole, hedgeRole:
		l.retireAt = upstream.RetireAt()
		go l.supervise()
	case proxiedRole:
	}
	now := time.Now()
	a.Connected(now)
	opened, _ := l.open(user, now)
	p.dialled(key, l)
	switch {
	case opened:
		return outcome.Result{}
	case l.paired:
		return p.use(ctx, a, key, user) // the server takes no streams for now
	}
	l.stop()
	return outcome.Refused(errNoStreams)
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
	go func() {
		l.read()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.links[key] = slices.DeleteFunc(p.links[key], func(other *link) bool { return other == l })
		if len(p.links[key]) == 0 {
			delete(p.links, key)
		}
	}()
}

// close closes the links once their streams have ended.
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
