// Package replay keeps the part of a request's body that has been sent, so that
// a retry can send it again.
package replay

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/breakwater-dev/breakwater/internal/agent/block"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// SharedLimit bounds all the process's buffers together. A body that does not
// fit is sent once, like one that is too large.
const SharedLimit = agentconfig.MaxReplayBytes

var shared atomic.Int64

// Buffer records one body. The goroutine that sends the body calls Record and
// Pieces; another may call Hold meanwhile. The zero value has a limit of zero.
type Buffer struct {
	mu      sync.Mutex
	limit   int64
	payload int64
	pieces  block.Chain
	lost    bool
	held    bool
	// ended says that the caller has sent it all.
	ended, trailers bool
	// whole, unless empty, is the body in place of pieces.
	whole []byte
}

// Borrow takes a short body that has come whole, with no copy. It is never dropped, so it must
// stay as it is for as long as the buffer is used.
func (b *Buffer) Borrow(whole []byte, payload int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.whole, b.payload = whole, payload
}

// End says that nothing more will be recorded, and whether trailers came.
func (b *Buffer) End(trailers bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ended, b.trailers = true, trailers
}

// Ended reports whether End was called.
func (b *Buffer) Ended() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ended
}

// HasTrailers returns what End was told.
func (b *Buffer) HasTrailers() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.trailers
}

// Size returns how much payload was recorded, kept or not.
func (b *Buffer) Size() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.payload
}

// Limit sets how much payload is kept. It also ends a Hold.
func (b *Buffer) Limit(limit int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit, b.held = limit, false
}

// Record adds bytes that are about to be sent, of which payload count against
// the limit; the rest is framing.
func (b *Buffer) Record(p []byte, payload int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.payload += payload
	if b.payload > b.limit && !b.held {
		b.drop()
	}
	if b.lost {
		return
	}
	before := len(b.pieces)
	b.pieces.Append(p)
	if shared.Add(int64(len(b.pieces)-before)*block.Size) > SharedLimit && !b.held {
		b.drop()
	}
}

// Adopt is Record for a whole chain. The first that is kept is not copied but taken,
// which leaves pieces empty: its blocks are then valid until the next Record or Drop.
func (b *Buffer) Adopt(pieces *block.Chain) {
	if b.take(*pieces) {
		*pieces = nil
	}
	for _, piece := range *pieces {
		b.Record(piece, int64(len(piece)))
	}
}

func (b *Buffer) take(pieces block.Chain) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	memory := int64(len(pieces)) * block.Size
	if b.lost || len(b.pieces) > 0 || int64(pieces.Len()) > b.limit || shared.Load()+memory > SharedLimit {
		return false
	}
	shared.Add(memory)
	b.pieces, b.payload = pieces, int64(pieces.Len())
	return true
}

// Hold reports whether everything recorded is still there. If so, nothing is
// dropped until the next Limit, so the sender must be stopped soon.
func (b *Buffer) Hold() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held = !b.lost
	return b.held
}

// Lost reports whether the body has been given up, so that nothing is recorded.
func (b *Buffer) Lost() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lost
}

// Pieces returns what was recorded. It is valid until the next Record or Drop.
func (b *Buffer) Pieces() block.Chain {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.pieces
}

// Copy returns the whole body, unless it has not ended, has trailers, was given up or has
// more than limit bytes. Any goroutine may call it.
func (b *Buffer) Copy(limit int64) ([]byte, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.ended || b.trailers || b.lost || b.payload > limit {
		return nil, false
	}
	return append(slices.Concat(b.pieces...), b.whole...), true
}

// Drop frees the memory and gives up on the body. Every Buffer must be dropped.
func (b *Buffer) Drop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.drop()
}

func (b *Buffer) drop() {
	if len(b.pieces) > 0 {
		shared.Add(-int64(len(b.pieces)) * block.Size)
		b.pieces.Release()
	}
	b.lost = len(b.whole) == 0 && (b.payload > 0 || !b.ended)
}
