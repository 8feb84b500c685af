package h2

import (
	"strings"

	"github.com/breakwater-dev/breakwater/internal/header"
)

// isGRPC leaves out gRPC-Web, whose status is inside the body.
func isGRPC(fields header.List) bool {
	mediaType, _, _ := strings.Cut(fields.MediaType(), "+")
	return header.Is(mediaType, "application/grpc")
}

// messages follows the length-prefixed messages of a gRPC body.
type messages struct {
	prefix int    // bytes read of the flag and the four of length
	left   uint32 // of the message, once the prefix is whole
	count  int    // of whole messages
}

const messagePrefix = 5

func (m *messages) scan(p []byte) {
	for len(p) > 0 {
		if m.prefix < messagePrefix {
			// The flag is shifted out again by the time that the length is whole.
			m.prefix, m.left, p = m.prefix+1, m.left<<8|uint32(p[0]), p[1:]
		} else {
			n := min(m.left, uint32(len(p)))
			m.left, p = m.left-n, p[n:]
		}
		if m.prefix == messagePrefix && m.left == 0 {
			m.prefix = 0
			m.count++
		}
	}
}

func (m *messages) between() bool { return m.prefix == 0 }
