package header

import (
	"strings"

	"golang.org/x/net/http/httpguts"
)

// ValidValue reports whether a value is safe to pass on. Recipients disagree on NUL, CR and
// LF, and may keep any other control character (RFC 9110, section 5.5).
func ValidValue(value string) bool {
	return strings.IndexByte(value, 0) < 0 && strings.IndexByte(value, '\r') < 0 && strings.IndexByte(value, '\n') < 0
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
