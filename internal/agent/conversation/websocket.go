package conversation

import (
	"encoding/binary"
	"math"
)

// Of a frame's first byte: the bit of control frames, and the first and last of those.
const wsControl, wsClose, wsPong = 0x08, 0x88, 0x8a

// webSocket tells data frames from control frames (RFC 6455, section 5.2), so that pings
// and pongs pass neither for queries nor for use of the connection.
type webSocket struct {
	sides [2]splitter
	// from is the side that is being read, and carriedData says whether the last read
	// held any part of a data frame.
	from        Side
	carriedData bool
	clientLast  bool
}

func (w *webSocket) splitter(from Side) *splitter { return &w.sides[from] }

func (w *webSocket) read(from Side, p []byte) bool {
	w.from = from
	w.carriedData = false
	s := &w.sides[from]
	ok := s.split(p, w)
	if s.partial() {
		w.handle(s.start)
	}
	return ok
}

func (w *webSocket) state() state { return byLastSpeaker(w.clientLast) }

func (w *webSocket) measure(start []byte) (size int64, keep int) {
	if len(start) < 2 {
		return incomplete, 0
	}
	masked := start[1]&0x80 != 0
	header, length := 2, uint64(start[1]&0x7f)
	// A control frame is short and final, with no extension bits.
	badControl := start[0]&wsControl != 0 && (start[0] < wsClose || start[0] > wsPong || length >= 126)
	if masked != (w.from == Client) || badControl {
		return malformed, 0 // the tunnel carries another protocol
	}
	switch {
	case length == 126 && len(start) >= 4:
		header, length = 4, uint64(binary.BigEndian.Uint16(start[2:]))
	case length == 127 && len(start) >= 10:
		header, length = 10, binary.BigEndian.Uint64(start[2:])
	case length >= 126:
		return incomplete, 0
	}
	if length > math.MaxInt64/2 {
		return malformed, 0
	}
	if masked {
		header += 4
	}
	return int64(header) + int64(length), 1
}

func (w *webSocket) handle(start []byte) bool {
	if start[0]&wsControl == 0 {
		w.carriedData = true
		w.clientLast = w.from == Client
	}
	return true
}
