package header

import (
	"encoding/binary"

	"golang.org/x/net/http/httpguts"
)

// ValidValue is httpguts.ValidHeaderFieldValue, which it spares all text that has
// no control character, eight bytes at a time.
func ValidValue(value string) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; len(value) >= 8; value = value[8:] {
		// Subtraction borrows into the high bit of a byte that is below a space, or DEL.
		word := binary.LittleEndian.Uint64([]byte(value[:8]))
		if ((word-' '*ones)|((word^0x7f*ones)-ones))&^word&highs != 0 {
			break
		}
	}
	return httpguts.ValidHeaderFieldValue(value)
}

var lowerCaseToken = func() (allowed [256]bool) {
	for c := range allowed {
		allowed[c] = httpguts.IsTokenRune(rune(c)) && (c < 'A' || c > 'Z')
	}
	return allowed
}()

// LowerCaseName reports whether name is valid in HTTP/2.
func LowerCaseName(name string) bool {
	for i := range len(name) {
		if !lowerCaseToken[name[i]] {
			return false
		}
	}
	return name != ""
}
