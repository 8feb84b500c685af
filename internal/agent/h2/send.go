package h2

import (
	"encoding/binary"
	"slices"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/agent/block"
	"github.com/breakwater-dev/breakwater/internal/header"
)

// The methods in this file are for a call's goroutine, and take the lock themselves.

// arrivals is what a stream holds at one moment.
type arrivals struct {
	bytes    int
	ended    bool
	trailers header.List
	err      error
}

func (s *stream) peek() arrivals {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.arrivals()
}

func (s *stream) arrivals() arrivals {
	return arrivals{bytes: s.data.Len(), ended: s.ended, trailers: s.trailers, err: s.err}
}

// nextHead returns a head with no fields if none has arrived.
func (s *stream) nextHead() (head, error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if len(s.heads) == 0 {
		return head{}, s.err
	}
	h := s.heads[0]
	s.heads = s.heads[1:]
	return h, nil
}

// room returns how much the peer would take now. The stream may be nil.
func (s *stream) room() int64 {
	if s == nil {
		return 0
	}
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.sendWindow
}

// offer tells the peer of the room that its bytes will find.
func (s *stream) offer(room int64) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.credit(0, room)
}

// wakeWith changes whom the stream tells of news.
func (s *stream) wakeWith(wake chan struct{}) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.wake = wake
}

// exchangeData swaps data for what has arrived since. passed and room are as in credit.
func (s *stream) exchangeData(data *block.Chain, passed int, room int64) arrivals {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.credit(passed, room)
	data.Release()
	taken := s.arrivals()
	*data, s.data = s.data, *data
	return taken
}

// sendHead sends a peer's fields, and then the agent's own.
func (s *stream) sendHead(fields, own header.List, ends bool) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.writeHead(fields, own, ends)
}

// writeHead is sendHead with the lock held.
func (s *stream) writeHead(fields, own header.List, ends bool) {
	c := s.conn
	if s.err != nil {
		return
	}
	c.greet()
	scratch := block.Get()
	defer block.Put(scratch)
	encoded := scratch[:0]
	if c.tableAsked {
		encoded, c.tableAsked = append(encoded, noTable), false
	}
	for i := range fields {
		encoded = appendField(encoded, &fields[i])
	}
	for i := range own {
		encoded = appendOwnField(encoded, &own[i])
	}
	s.sentEnd = ends
	kind, flags := http2.FrameHeaders, http2.Flags(0)
	if ends {
		flags = http2.FlagHeadersEndStream
	}
	for ; len(encoded) > initialMaxFrame; encoded = encoded[initialMaxFrame:] {
		s.writeFrame(kind, flags, encoded[:initialMaxFrame])
		kind, flags = http2.FrameContinuation, 0
	}
	s.writeFrame(kind, flags|http2.FlagHeadersEndHeaders, encoded)
}

// writeFrame is the framer's WriteRawFrame, less a copy of the payload.
func (s *stream) writeFrame(kind http2.FrameType, flags http2.Flags, payload []byte) {
	out := s.conn.backlog()
	frame := binary.BigEndian.AppendUint32(out.AvailableBuffer(), uint32(len(payload))<<8|uint32(kind))
	out.Write(binary.BigEndian.AppendUint32(append(frame, byte(flags)), s.id))
	out.Write(payload)
}

// sendData sends as much of p as flow control allows, and returns how much. If
// that is not all, the stream is woken when it can send more. A stream that has
// failed takes nothing.
func (s *stream) sendData(p []byte, ends bool) (sent int, all bool) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	for s.err == nil {
		n := int(max(0, min(int64(len(p)-sent), initialMaxFrame, s.sendWindow, c.sendWindow)))
		if sent < len(p) && (n == 0 || c.backlogged(dataBacklog)) {
			if s.sendWindow > 0 && !s.blocked {
				s.blocked, c.blocked = true, append(c.blocked, s)
			}
			break
		}
		var flags http2.Flags
		all = sent+n == len(p)
		if all && ends {
			flags, s.sentEnd = http2.FlagDataEndStream, true
		}
		s.writeFrame(http2.FrameData, flags, p[sent:sent+n])
		s.sendWindow, c.sendWindow = s.sendWindow-int64(n), c.sendWindow-int64(n)
		s.dataEnd = c.flushed + int64(c.out.Len())
		sent += n
		if all {
			break
		}
	}
	if sent > 0 && !c.paired {
		c.dataSent = time.Now()
	}
	return sent, all
}

// close frees the stream, and resets it with code unless both directions have ended.
func (s *stream) close(code http2.ErrCode) {
	if s == nil {
		return
	}
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if !s.ended || !s.sentEnd {
		s.reject(code, errClosed)
	}
	s.data.Release()
	s.window.borrow(0)
	delete(c.streams, s.id)
	c.makeRoom()
	if s.blocked {
		c.blocked = slices.DeleteFunc(c.blocked, func(other *stream) bool { return other == s })
		c.drained.Broadcast()
	}
	if c.retired {
		c.retire()
	}
}
