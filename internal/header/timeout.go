package header

import (
	"math"
	"strconv"
	"time"
)

// maxTimeoutDigits is what gRPC's grammar allows before the unit.
const maxTimeoutDigits = 8

// timeoutUnits run from fine to coarse.
var timeoutUnits = []struct {
	letter byte
	length time.Duration
}{{'n', time.Nanosecond}, {'u', time.Microsecond}, {'m', time.Millisecond}, {'S', time.Second}, {'M', time.Minute}, {'H', time.Hour}}

// ParseGRPCTimeout reads a grpc-timeout. One that is invalid, or too long to
// matter, is left for the server to judge.
func ParseGRPCTimeout(value string) (time.Duration, bool) {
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

// FormatGRPCTimeout writes a grpc-timeout in the finest unit that fits, rounded down.
func FormatGRPCTimeout(d time.Duration) string {
	d = max(d, 1)
	unit := timeoutUnits[0]
	for _, unit = range timeoutUnits {
		if d/unit.length < 1e8 {
			break
		}
	}
	return strconv.FormatInt(int64(d/unit.length), 10) + string(unit.letter)
}
