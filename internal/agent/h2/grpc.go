package h2

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/internal/header"
)

// maxTimeoutDigits is what gRPC's grammar allows before the unit.
const maxTimeoutDigits = 8

// timeoutUnits run from fine to coarse.
var timeoutUnits = []struct {
	letter byte
	length time.Duration
}{{'n', time.Nanosecond}, {'u', time.Microsecond}, {'m', time.Millisecond}, {'S', time.Second}, {'M', time.Minute}, {'H', time.Hour}}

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

// parseTimeout reads a grpc-timeout. One that is invalid, or too long to
// matter, is left for the server to judge.
func parseTimeout(value string) (time.Duration, bool) {
	if len(value) < 2 || len(value) > maxTimeoutDigits+1 {
		return 0, false
	}
	n, err := strconv.ParseUint(value[:len(value)-1], 10, 32)
	for _, unit := range timeoutUnits {
		if err == nil && unit.letter == value[len(value)-1] && time.Duration(n) < math.MaxInt64/2/unit.length {
			return time.Duration(n) * unit.length, true
		}
	}
	return 0, false
}

// formatTimeout writes a grpc-timeout in the finest unit that fits, rounded down.
func formatTimeout(d time.Duration) string {
	d = max(d, 1)
	unit := timeoutUnits[0]
	for _, unit = range timeoutUnits {
		if d/unit.length < 1e8 {
			break
		}
	}
	return strconv.FormatInt(int64(d/unit.length), 10) + string(unit.letter)
}
