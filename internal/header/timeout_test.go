package header

import (
	"testing"
	"time"
)

func TestTimeoutsAreReadAsGRPCWritesThem(t *testing.T) {
	for value, want := range map[string]time.Duration{"1H": time.Hour, "2M": 2 * time.Minute, "3S": 3 * time.Second, "99999999m": 99999999 * time.Millisecond, "5u": 5000, "0n": 0} {
		if got, ok := ParseGRPCTimeout(value); !ok || got != want {
			t.Errorf("%q: got %v, %v", value, got, ok)
		}
	}
	for _, value := range []string{"", "S", "5", "5s", "-5S", "+5S", "1.5S", "123456789n", "99999999H"} {
		if got, ok := ParseGRPCTimeout(value); ok {
			t.Errorf("%q was read as %v", value, got)
		}
	}
}

func FuzzATimeoutIsNeverPassedOnLonger(f *testing.F) {
	for _, seed := range []string{"1H", "99999999m", "1281022H", "0n", "x"} {
		f.Add(seed, uint32(12345))
	}
	f.Fuzz(func(t *testing.T, value string, spent uint32) {
		timeout, ok := ParseGRPCTimeout(value)
		if !ok {
			return
		}
		left := max(timeout-time.Duration(spent), 1)
		if got, ok := ParseGRPCTimeout(FormatGRPCTimeout(left)); !ok || got > left || got < left-left/100_000 {
			t.Errorf("%v was passed on as %q", left, FormatGRPCTimeout(left))
		}
	})
}
