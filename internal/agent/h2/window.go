package h2

import "sync/atomic"

const (
	// A paired link's streams may have as large a window as the caller's, up to
	// largestPairedWindow. If the caller then stops reading, so does the link: see maxLag.
	largestPairedWindow = 16 << 20
	// maxLag is how much one of its streams may hold while the caller's connection is full.
	maxLag = 128 << 10

	// Any other connection is always read, since one stream must not hold up another. So its
	// windows grow only to largestWindow, only as they are used, and out of sharedGrowth.
	largestWindow = 1 << 20
	sharedGrowth  = 4 << 20
	growthPerByte = 4
)

// growth is what those windows have beyond their initial size.
var growth atomic.Int64

// window is what a stream's peer may send, and so can make the agent hold. It follows the
// window of the stream that the bytes go on to, so a round trip limits neither more than it
// would without the agent.
type window struct {
	granted int64 // and not yet sent by the peer
	held    int64 // received, and not yet passed on
	passed  int64
	// paired says that the stream is on a paired link. If not, borrowed is its share of growth.
	paired   bool
	borrowed int64
}

func (w *window) receive(data, padding int) {
	w.granted -= int64(data + padding)
	w.held += int64(data)
}

// follow notes that passed more bytes have gone on to a stream that has room for so many
// more. It returns how many to grant: none until that is worth a frame.
func (w *window) follow(passed, room int64) int64 {
	w.held -= passed
	w.passed += passed
	size := min(room, largestPairedWindow)
	if !w.paired {
		size = min(room, largestWindow, initialWindow+min(growthPerByte*w.passed, w.borrowed+sharedGrowth-growth.Load()))
	}
	size = max(size, initialWindow)

	increment := size - w.granted - w.held
	// What is not yet granted slows only a paired link, whose round trip may be long.
	worthAFrame := size / 4
	if w.paired {
		worthAFrame = max(initialWindow/4, size/16)
	}
	if increment < worthAFrame {
		increment = 0
	}
	w.granted += increment
	if !w.paired {
		w.borrow(max(0, w.granted+w.held-initialWindow))
	}
	return increment
}

func (w *window) borrow(bytes int64) {
	if bytes != w.borrowed {
		growth.Add(bytes - w.borrowed)
		w.borrowed = bytes
	}
}
