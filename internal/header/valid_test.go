package header

import (
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"
)

func agrees(t *testing.T, text string) {
	t.Helper()
	if got := ValidValue(text); got == strings.ContainsAny(text, "\x00\r\n") {
		t.Errorf("as a value, %q is valid: %v", text, got)
	}
	if got := LowerCaseName(text); got != (httpguts.ValidHeaderFieldName(text) && text == strings.ToLower(text)) {
		t.Errorf("as a name, %q is valid: %v", text, got)
	}
}

func TestEveryByteIsJudged(t *testing.T) {
	for c := range 256 {
		agrees(t, "a"+string([]byte{byte(c)})+"a")
	}
}

func FuzzNamesAndValuesAreJudgedAsTheRFCsAsk(f *testing.F) {
	f.Add("")
	f.Add("text/html; charset=\x7futf-8")
	f.Fuzz(agrees)
}
