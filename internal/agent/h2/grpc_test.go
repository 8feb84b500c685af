package h2

import (
	"encoding/binary"
	"slices"
	"testing"
)

func FuzzMessageBoundariesAreFoundHoweverTheBytesArrive(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00\x02ab\x00\x00\x00\x00\x00"), uint8(2))
	f.Add([]byte("\x00\x00\x00\x01\x00a"), uint8(0))
	f.Fuzz(func(t *testing.T, body []byte, step uint8) {
		var m messages
		for piece := range slices.Chunk(body, int(step)+1) {
			m.scan(piece)
		}
		end := 0
		for end+messagePrefix <= len(body) {
			end += messagePrefix + int(binary.BigEndian.Uint32(body[end+1:]))
		}
		if m.between() != (end == len(body)) {
			t.Errorf("between is %v, and the last message ends at %d of %d", m.between(), end, len(body))
		}
	})
}
