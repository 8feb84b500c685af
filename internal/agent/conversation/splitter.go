package conversation

// Sizes that a format returns in place of a message's.
const (
	incomplete = 0
	malformed  = -1
)

// maxHeader bounds the bytes that a format may need to tell a message's size.
const maxHeader = 32

// format is one direction of a protocol.
type format interface {
	// measure is given the start of a message. It returns the size of the whole, and
	// how much of its start, header included, handle needs.
	measure(start []byte) (size int64, keep int)
	// handle is called when a message has ended. It reports false to give up.
	handle(start []byte) bool
}

// splitter cuts a stream into messages, however it arrives, and holds only their starts.
type splitter struct {
	start []byte
	keep  int
	// left counts the bytes of the message that have yet to come. It is zero until the
	// size is known.
	left int64
}

// split reports false if the stream is malformed or the format has given up.
func (s *splitter) split(p []byte, f format) bool {
	for len(p) > 0 {
		if s.left == 0 {
			held, start := len(s.start), p[:min(len(p), maxHeader)]
			if held > 0 {
				s.start = append(s.start, p[:min(len(p), maxHeader-held)]...)
				start = s.start
			}
			size, keep := f.measure(start)
			switch {
			case size == malformed, size == incomplete && len(start) == maxHeader:
				return false
			case size == incomplete:
				s.start = append(s.start[:0], start...)
				return true
			}
			s.keep = int(min(int64(keep), size))
			s.start = s.start[:min(held, s.keep)]
			s.left = size - int64(held)
		}

		n := int(min(s.left, int64(len(p))))
		s.start = append(s.start, p[:min(n, s.keep-len(s.start))]...)
		s.left -= int64(n)
		p = p[n:]
		if s.left == 0 {
			if !f.handle(s.start) {
				return false
			}
			s.start = s.start[:0]
		}
	}
	return true
}

// partial reports whether a message has begun and not ended.
func (s *splitter) partial() bool { return s.left > 0 || len(s.start) > 0 }

// skippable leaves a message's last byte for split, which so sees every message end.
func (s *splitter) skippable() int64 {
	if s.left == 0 || len(s.start) < s.keep {
		return 0
	}
	return s.left - 1
}

func (s *splitter) skip(n int) { s.left -= int64(n) }
