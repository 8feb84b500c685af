package http1

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
)

// maxOwnLinks bounds the idle connections that one caller keeps. It has several only if it
// calls through the proxy port, or fails over.
const maxOwnLinks = 16

// standbyLimit is how long a paired connection stays open while a retry waits on another. A
// server that attends to one connection at a time takes the retry only then.
const standbyLimit = time.Second

// link is a connection to a dependency.
type link struct {
	*sock.Conn
	to upstream.Endpoint
	dependency.History
	idleSince time.Time

	// paired says that it leads where the caller believes its own connection to, so that
	// each closes with the other.
	paired bool
	hungUp atomic.Bool

	// These are for the pool.
	retireAt, idleUntil time.Time
}

func newLink(conn *sock.Conn, to upstream.Endpoint) *link {
	return &link{Conn: conn, to: to, retireAt: upstream.RetireAt()}
}

// takeLink returns an idle connection that the attempt may use, or nil.
func (c *session) takeLink(a *dependency.Attempt) *link {
	l := c.takeOwn(a)
	if l != nil && !l.Quiet() {
		if l.paired {
			a.LostOwnConnection()
		}
		c.closeLink(l)
		l = nil
	}
	if l == nil && a.Shared() {
		l = c.server.pool.get(a.To, a.Since())
	}
	if l != nil && !a.MayReuse(&l.History, a.Since().Sub(l.idleSince)) {
		if l.paired {
			c.links = append(c.links, l)
		} else {
			l.Close()
		}
		return nil
	}
	return l
}

// pair returns the paired connection if it is idle and has not ended, and else nil.
func (c *session) pair() *link {
	for _, l := range c.links {
		if l.paired && !l.hungUp.Load() {
			return l
		}
	}
	return nil
}

// giveUp closes an idle connection as if the server had. Any goroutine may call it.
func (l *link) giveUp() {
	l.hungUp.Store(true)
	l.Close()
}

func (c *session) takeOwn(a *dependency.Attempt) (own *link) {
	c.links = slices.DeleteFunc(c.links, func(l *link) bool {
		switch {
		case l.to == a.To:
			own = l
		case l.paired && !a.Failover():
			l.Close() // the policy now sends this caller elsewhere
		default:
			return false
		}
		return true
	})
	return own
}

// keepLink keeps a connection that is between responses for the caller's next attempt.
func (c *session) keepLink(l *link, failover bool) {
	if slices.ContainsFunc(c.links, func(other *link) bool { return other.to == l.to }) {
		l.Close() // it has served a retry
		return
	}
	if !l.Own {
		l.Own, l.paired = true, !failover && !c.entry.Proxied()
		l.OnHangup(func(bool) {
			l.hungUp.Store(true)
			c.wake()
		})
	}
	if len(c.links) == maxOwnLinks {
		c.links[0].Close()
		c.links = slices.Delete(c.links, 0, 1)
	}
	c.links = append(c.links, l)
}

func (c *session) closeLink(l *link) {
	if l.paired {
		c.unpaired = true
	}
	l.Close()
}

// closeHungUp drops the idle connections that the server has closed. It reports whether the
// paired one is among them, which it leaves for a request that crosses the close to find.
func (c *session) closeHungUp() (paired bool) {
	c.links = slices.DeleteFunc(c.links, func(l *link) bool {
		if !l.hungUp.Load() {
			return false
		}
		l.Close()
		paired = paired || l.paired
		return !l.paired
	})
	return paired
}
