package h2

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/header"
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
	retireAt time.Time
}

// handshake waits for the server's settings, so that no request is put at risk
// on a connection that turns out not to work.
func handshake(socket *sock.Conn, deadline time.Time) (*link, error) {
	l := &link{retireAt: upstream.RetireAt()}
	l.conn = newConn(socket, http2.ClientPreface, http2.Setting{ID: http2.SettingEnablePush})
	socket.SetReadDeadline(deadline)
	if l.readFrame(l) && l.settled {
		socket.SetReadDeadline(time.Time{})
		return l, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.close(errClosed)
	socket.Close()
	if errors.Is(l.err, http2.ErrFrameTooLarge) { // which is how text reads as a frame
		return nil, errNotHTTP2
	}
	return nil, fmt.Errorf("start HTTP/2: %w", l.err)
}

// opening is a request's head on its way to a link.
type opening struct {
	fields   header.List
	ends     bool
	bodiless bool
	wake     chan struct{}
}

// open starts a stream, or returns nil if the link takes no more for now.
func (l *link) open(o opening, now time.Time) *stream {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.After(l.retireAt) { // long before stream identifiers could run out
		l.retire()
	}
	if l.retired || uint32(len(l.streams)) >= l.maxStreams {
		return nil
	}
	l.newest = (l.newest + 1) | 1 // a client's streams are odd
	s := l.addStream(l.newest, o.wake)
	s.bodiless = o.bodiless
	s.writeHead(o.fields, nil, o.ends)
	return s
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
}

// supervise closes the link once it is idle, old or, with pings, dead.
func (l *link) supervise(pings bool) {
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	for p := new(pulse); ; {
		select {
		case <-l.written:
			return
		case <-ticker.C:
		}
		l.mu.Lock()
		switch verdict := p.check(l.frames, l.answers, len(l.streams) > 0); {
		case verdict == pulsePing && pings:
			_ = l.framer.WritePing(false, [8]byte{})
		case verdict == pulseDead && pings:
			l.close(errNoPong)
		case verdict == pulseIdle, time.Now().After(l.retireAt):
			l.retire()
		}
		l.mu.Unlock()
	}
}
