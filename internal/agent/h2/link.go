package h2

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// maxUntakenHeads bounds the interim responses that wait for a call's goroutine.
const maxUntakenHeads = 16

var (
	errGoneAway  = errors.New("the server closed the connection before it took the stream")
	errNoPong    = errors.New("the server stopped answering pings")
	errNotHTTP2  = errors.New("the caller speaks HTTP/2 and the server does not")
	errNoStreams = errors.New("the server takes no streams")
)

// link is a connection to a dependency.
type link struct {
	*conn
	dependency.History
	// caller is nil unless the link is paired.
	caller *session
	// retireAt, unless zero, is when it stops taking streams.
	retireAt time.Time
	// answersAtPong is what answers was when the server last answered a ping.
	answersAtPong uint64
}

// handshake dials, and waits for the server's settings, so that no request is put at risk
// on a connection that turns out not to work. It returns a link or the failed result.
func handshake(ctx context.Context, a *dependency.Attempt) (*link, outcome.Result) {
	socket, result := a.Dial(ctx, upstream.HTTP2)
	if socket == nil {
		return nil, result
	}
	l := new(link)
	l.conn = newConn(socket, l, http2.Setting{ID: http2.SettingEnablePush})
	l.mu.Lock()
	l.preface = http2.ClientPreface
	l.greet()
	l.mu.Unlock()

	socket.SetReadDeadline(a.Deadline().At)
	keep := context.AfterFunc(ctx, socket.Close)
	open := l.readFrame()
	if keep() && open && l.settled {
		socket.SetReadDeadline(time.Time{})
		return l, outcome.Result{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.close(errClosed)
	socket.Close()
	err := fmt.Errorf("start HTTP/2: %w", l.err)
	if errors.Is(l.err, http2.ErrFrameTooLarge) { // which is how text reads as a frame
		err = errNotHTTP2
	}
	result = a.Failed(ctx, err)
	result.Unreachable = false // a dial alone would not show that this is over
	return nil, result
}

// open starts the attempt's stream, unless the attempt is nil. If the link is only full for
// now, room is closed when that may have changed.
func (l *link) open(a *attempt, now time.Time) (opened bool, room <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.retireAt.IsZero() && now.After(l.retireAt) || l.newest >= largestStreamID-2 {
		l.retire()
	}
	switch {
	case l.retired:
		return false, nil
	case a == nil:
		return true, nil
	case uint32(len(l.streams)) >= l.maxStreams:
		if l.room == nil {
			l.room = make(chan struct{})
		}
		return false, l.room
	}
	l.newest = (l.newest + 1) | 1 // a client's streams are odd
	a.link, a.stream = l, l.addStream(l.newest, a.wake)
	a.stream.bodiless = a.x.call.Request.Method == http.MethodHead
	a.stream.writeHead(a.fields(now), nil, a.x.head.ends)
	return true, nil
}

func (l *link) head(id uint32, h head, err error) {
	s := l.streams[id]
	if s == nil || s.err != nil {
		return
	}
	status := h.status()
	switch {
	case err != nil:
	case status < 100 || status == http.StatusSwitchingProtocols || len(s.heads) >= maxUntakenHeads || status < 200 && h.ends:
		err = errMalformed
	case status >= 200:
		s.bodiless = s.bodiless || status == http.StatusNoContent || status == http.StatusNotModified
		err = s.beginBody(h)
	}
	if err != nil {
		s.reject(http2.ErrCodeProtocol, fmt.Errorf("invalid response: %w", err))
		return
	}
	s.heads = append(s.heads, h)
	signal(s.wake)
}

// status returns zero unless the head is a response's.
func (h head) status() int {
	code := h.fields.Get(":status")
	if len(code) != 3 {
		return 0
	}
	status, _ := strconv.ParseUint(code, 10, 16) // zero unless it is digits
	return int(status)
}

func (l *link) goAway(frame *http2.GoAwayFrame) {
	for id, s := range l.streams {
		if id > frame.LastStreamID && !s.inBody {
			s.fail(errGoneAway)
		}
	}
	l.retire()
	code, debug := frame.ErrCode, bytes.Clone(frame.DebugData())
	l.afterUnlock = func() { l.tellCaller(code, debug) }
}

// tellCaller passes the end of a paired link on.
func (l *link) tellCaller(code http2.ErrCode, debug []byte) {
	if l.caller != nil && l.caller.pair.Load() == l {
		l.caller.leave(code, debug)
	}
}

func (l *link) closed() {
	l.tellCaller(http2.ErrCodeNo, nil)
	if l.caller != nil {
		l.caller.answerPings()
	}
}

func (l *link) pinged(frame *http2.PingFrame) {
	switch {
	case !frame.IsAck():
		_ = l.framer.WritePing(true, frame.Data)
	case l.caller != nil:
		l.answersAtPong = l.answers
		l.afterUnlock = func() { l.caller.answerPing() }
	}
}

func (l *link) settingsChanged() {
	if l.caller != nil {
		l.afterUnlock = func() { l.caller.followServer(l) }
	}
}

func (l *link) lagging() { l.afterUnlock = l.caller.awaitRoom }

// supervise closes the link once it is idle, old or dead.
func (l *link) supervise() {
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	for p := new(keepalive); ; {
		select {
		case <-l.written:
			return
		case <-ticker.C:
		}
		l.mu.Lock()
		switch verdict := p.check(l.frames, l.answers, len(l.streams) > 0); {
		case verdict == linkNeedsPing:
			_ = l.framer.WritePing(false, [8]byte{})
		case verdict == linkDead:
			l.close(errNoPong)
		case verdict == linkIdle, time.Now().After(l.retireAt):
			l.retire()
		}
		l.mu.Unlock()
	}
}
