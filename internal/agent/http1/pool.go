package http1

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/header"
)

// sweepEvery is how often expired connections are closed, while there are any.
const sweepEvery = 2 * time.Second

// pool holds the shared connections that are between calls. There are never more than
// were in use at once.
type pool struct {
	mu     sync.Mutex
	idle   map[upstream.Endpoint][]*link // the most recently used last
	sweep  *time.Timer                   // nil while there is nothing to sweep
	closed bool
}

// get returns a connection that is fit for a request, or nil.
func (p *pool) get(to upstream.Endpoint, now time.Time) *link {
	for {
		p.mu.Lock()
		idle := p.idle[to]
		if len(idle) == 0 {
			p.mu.Unlock()
			return nil
		}
		last := len(idle) - 1
		l := idle[last]
		idle[last], p.idle[to] = nil, idle[:last]
		p.mu.Unlock()
		if now.Before(l.idleUntil) && l.Quiet() {
			return l
		}
		l.Close()
	}
}

// put takes a connection whose last response had these fields.
func (p *pool) put(l *link, response header.List) {
	now := l.idleSince
	l.idleUntil = now.Add(maxIdle(response))
	if l.retireAt.Before(l.idleUntil) {
		l.idleUntil = l.retireAt
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || !now.Before(l.idleUntil) {
		l.Close()
		return
	}
	if p.sweep == nil {
		p.idle = map[upstream.Endpoint][]*link{}
		p.sweep = time.AfterFunc(sweepEvery, p.closeExpired)
	}
	p.idle[l.to] = append(p.idle[l.to], l)
}

// maxIdle stays clear of the timeout that a server announces, since a request
// that crosses the server's close is lost and may not be safe to repeat.
func maxIdle(response header.List) time.Duration {
	for parameter := range response.Members("keep-alive") {
		if value, ok := strings.CutPrefix(parameter, "timeout="); ok {
			if seconds, err := strconv.ParseUint(value, 10, 16); err == nil {
				return min(time.Duration(seconds)*time.Second*3/4, upstream.MaxIdle)
			}
		}
	}
	return upstream.MaxIdle
}

func (p *pool) closeExpired() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for to, idle := range p.idle {
		p.idle[to] = slices.DeleteFunc(idle, func(l *link) bool {
			expired := p.closed || !now.Before(l.idleUntil)
			if expired {
				l.Close()
			}
			return expired
		})
		if len(p.idle[to]) == 0 {
			delete(p.idle, to)
		}
	}
	if len(p.idle) == 0 {
		p.sweep = nil
	} else {
		p.sweep.Reset(sweepEvery)
	}
}

// close closes the idle connections, and those that come back later.
func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.closeExpired()
}
