package h2

import (
	"github.com/breakwater-dev/breakwater/internal/agent/block"
	"github.com/breakwater-dev/breakwater/internal/header"
)

// pipe moves one body from a stream to another. The sender gets its window back
// only for what has been passed on, so a slow reader slows it.
type pipe struct {
	from, to *stream

	// taken is what was last taken from the sender, unless it has been kept for
	// replay. The sender is owed window for so many bytes.
	taken   block.Chain
	owed    int
	flowing bool
	// sending is taken or a replay, and is sent up to offset in its piece'th block.
	sending       [][]byte
	piece, offset int

	// ended says that the sender has nothing more, but for trailers.
	ended    bool
	trailers header.List
	// done says that the end has been passed on.
	done bool
}

// send starts over with pieces, which are followed by what the sender has next.
func (p *pipe) send(to *stream, pieces [][]byte) {
	p.to, p.sending, p.piece, p.offset, p.done = to, pieces, 0, 0, false
}

// move passes on what it can, and shows took each batch before it is sent. It
// reports whether bytes moved, and the sender's failure once nothing is left.
func (p *pipe) move(took func(*pipe)) (moved bool, err error) {
	for !p.done {
		if !p.stalled() && !p.ended {
			if more, err := p.take(took); !more {
				return moved, err
			}
		}
		flushed, progress := p.flush()
		moved = moved || progress
		if !flushed {
			break
		}
	}
	return moved, nil
}

// take replaces what has been sent by what has arrived, and reports whether that
// is anything. If not, the error is the sender's failure.
func (p *pipe) take(took func(*pipe)) (bool, error) {
	var room int64
	if p.flowing { // most bodies come in one piece, and need no more window
		room = p.to.room()
	}
	arrived := p.from.exchangeData(&p.taken, p.owed, room)
	p.flowing = p.flowing || arrived.bytes > 0
	p.send(p.to, p.taken)
	p.owed, p.ended, p.trailers = arrived.bytes, arrived.ended, arrived.trailers
	if arrived.bytes == 0 && !p.ended {
		return false, arrived.err
	}
	took(p)
	return true, nil
}

// flush sends what is pending, and the end if that is all.
func (p *pipe) flush() (flushed, moved bool) {
	bare := p.ended && len(p.trailers) == 0
	if bare && len(p.sending) == 0 {
		p.to.sendData(nil, true)
	}
	for ; p.stalled(); p.piece, p.offset = p.piece+1, 0 {
		n, all := p.to.sendData(p.sending[p.piece][p.offset:], bare && p.piece == len(p.sending)-1)
		moved, p.offset = moved || n > 0, p.offset+n
		if !all {
			return false, moved
		}
	}
	if p.ended && !bare {
		p.to.sendHead(p.trailers, nil, true)
	}
	p.done = p.ended
	return true, moved || p.done
}

// stalled reports whether bytes are waiting for the receiver.
func (p *pipe) stalled() bool { return p.piece < len(p.sending) }
