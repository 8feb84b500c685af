package h2

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// This file keeps a caller's connection and the link that is paired with it in step. No
// method holds both their locks.

const (
	// firstStreamWait is how long a caller that cannot be connected is given to make a call,
	// and so to get the agent's own answer. gRPC clients make none until they have settings.
	firstStreamWait = 100 * time.Millisecond
	// goAwayWait bounds the round trip between the two steps of a GOAWAY.
	goAwayWait = time.Second
	// maxPings bounds those that wait for the server.
	maxPings = 64
	// A ping within pingFollowsData of data is taken to measure bandwidth, not to test the server.
	pingFollowsData = time.Second

	largestStreamID = 1<<31 - 1
)

var (
	goAwayPing     = [8]byte{'g', 'o', ' ', 'a', 'w', 'a', 'y'}
	errUnreachable = errors.New("the server cannot be reached")
)

// connect pairs a caller that has made no call yet, or else closes its connection.
func (c *session) connect(ctx context.Context, to dependency.Destination) {
	connect := func(ctx context.Context, a *dependency.Attempt) outcome.Result {
		return c.links.use(ctx, a, poolKey{a.To, pairedRole}, nil)
	}
	if to.TryConnect(ctx, connect) {
		return
	}
	select {
	case <-ctx.Done():
		return
	case <-time.After(firstStreamWait):
	}
	c.mu.Lock()
	called := c.newest > 0
	c.mu.Unlock()
	if !called && !to.Connect(ctx, connect) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.newest == 0 {
			c.refuse()
		}
	}
}

// refuse closes a connection on which nothing has been sent, as if it had never been made.
// It needs the lock.
func (c *session) refuse() {
	if c.greeting != nil {
		c.greeting, c.out = nil, nil
		c.close(errUnreachable)
	}
}

// open starts the attempt's stream on the link that it belongs on.
func (c *session) open(ctx context.Context, a *attempt) outcome.Result {
	links, key := &c.links, poolKey{a.To, pooledRole}
	switch pair := c.pair.Load(); {
	case a.Hedge():
		key.role = hedgeRole
	case a.Shared() || a.Failover():
	case c.entry.Proxied():
		if a.Number() == 1 {
			key.role = proxiedRole
		}
	case pair == nil || a.MayReuse(&pair.History, 0):
		key.role = pairedRole
	}
	if a.Shared() {
		links = &c.server.shared
	}
	return links.use(ctx, a.Attempt, key, a)
}

// adopt makes a link that has no stream yet the pair.
func (c *session) adopt(l *link) {
	c.mu.Lock()
	leaving := c.leaving
	c.mu.Unlock()
	if leaving {
		return // it only carries streams that crossed the last pair's end
	}
	l.caller, l.paired, l.Own = c, true, true
	if old := c.pair.Swap(l); old != nil {
		old.stop() // the policy now sends this caller elsewhere
		c.answerPings()
	}
	l.followCaller()
	c.followServer(l)
}

func (c *session) pairRetired() bool {
	pair := c.pair.Load()
	if pair == nil {
		return false
	}
	pair.mu.Lock()
	defer pair.mu.Unlock()
	return pair.retired
}

// followServer gives the caller the limits of the server at l.
func (c *session) followServer(l *link) {
	l.mu.Lock()
	limit, extendedConnect := min(l.maxStreams, maxCallerStreams), l.extendedConnect
	l.mu.Unlock()
	settings := []http2.Setting{{ID: http2.SettingMaxConcurrentStreams, Val: limit}}
	if extendedConnect {
		settings = append(settings, http2.Setting{ID: http2.SettingEnableConnectProtocol, Val: 1})
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.pair.Load() != l:
		return
	case c.greeting != nil:
		c.greeting = settings
		c.greet()
	case limit != c.streamLimit:
		c.writeSettings(settings...)
	}
	c.streamLimit = limit
}

// followCaller gives the server the window that the caller's streams start with.
func (l *link) followCaller() {
	l.mu.Lock()
	defer l.mu.Unlock()
	size := min(max(l.caller.callerWindow.Load(), initialWindow), largestPairedWindow)
	if size == l.ownWindow {
		return
	}
	for _, s := range l.streams {
		s.window.granted += size - l.ownWindow
		signal(s.wake)
	}
	l.ownWindow, l.largestOwnWindow = size, max(size, l.largestOwnWindow)
	l.writeSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: uint32(size)})
}

func (c *session) settingsChanged() {
	c.callerWindow.Store(c.streamWindow)
	if pair := c.pair.Load(); pair != nil {
		c.afterUnlock = pair.followCaller
	}
}

// pinged answers the caller once the server has answered the agent.
func (c *session) pinged(frame *http2.PingFrame) {
	data, pair := frame.Data, c.pair.Load()
	switch {
	case frame.IsAck():
		if data == goAwayPing && c.leaving {
			c.finishLeaving(http2.ErrCodeNo, nil)
		}
	case pair == nil || len(c.pings) == maxPings:
		_ = c.framer.WritePing(true, data)
	default:
		c.pings = append(c.pings, data)
		followsData := time.Since(c.dataSent) < pingFollowsData
		c.afterUnlock = func() {
			if !pair.ping(data, followsData) {
				c.answerPing()
			}
		}
	}
}

// ping reports whether it has passed a caller's ping on. gRPC clients ping whenever they get
// data, and gRPC servers hang up on pings that come while they have sent nothing (gRFC A8).
// So data that the agent had buffered, or made up, must not cause one.
func (l *link) ping(data [8]byte, followsData bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil || followsData && l.answers == l.answersAtPong {
		return false
	}
	_ = l.framer.WritePing(false, data)
	return true
}

// answerPing answers the ping that has waited longest, and reports whether there was one.
func (c *session) answerPing() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.pings) == 0 {
		return false
	}
	_ = c.framer.WritePing(true, c.pings[0])
	c.pings = slices.Delete(c.pings, 0, 1)
	return true
}

func (c *session) answerPings() {
	for range maxPings {
		if !c.answerPing() {
			return
		}
	}
}

// awaitRoom holds up the reading of the pair for as long as the caller's connection is full.
func (c *session) awaitRoom() {
	runtime.Gosched() // so that the calls pass on what they can
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.blocked) > 0 && c.err == nil {
		c.drained.Wait()
	}
}

// leave tells the caller to make its next calls on a new connection. Unless code is an error,
// that takes two steps, so that streams on their way are still served (RFC 9113, section 6.8).
func (c *session) leave(code http2.ErrCode, debug []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leaving || c.err != nil {
		return
	}
	c.leaving = true
	c.greet()
	if code != http2.ErrCodeNo {
		c.finishLeaving(code, debug)
		return
	}
	_ = c.framer.WriteGoAway(largestStreamID, code, debug)
	_ = c.framer.WritePing(false, goAwayPing)
	time.AfterFunc(goAwayWait, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.finishLeaving(code, nil)
	})
}

func (c *session) finishLeaving(code http2.ErrCode, debug []byte) {
	if !c.retired {
		_ = c.framer.WriteGoAway(c.lastAccepted, code, debug)
		c.retire()
	}
}

// redial carries out dependency.Call.Redial.
func (c *session) redial() {
	if c.pair.Load() != nil || c.redialing.Swap(true) {
		return
	}
	time.AfterFunc(dependency.MinLifetime-time.Since(c.began), func() {
		if c.pair.Load() == nil {
			c.leave(http2.ErrCodeNo, nil)
		}
	})
}
