package header

import (
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"
)

func agrees(t *testing.T, text string) {
	t.Helper()
	if got := ValidValue(text); got != httpguts.ValidHeaderFieldValue(text) {
		t.Errorf("as a value, %q is valid: %v", text, got)
	}
	if got := LowerCaseName(text); got != (httpguts.ValidHeaderFieldName(text) && text == strings.ToLower(text)) {
		t.Errorf("as a name, %q is valid: %v", text, got)
	}
}

func TestEveryByteIsJudgedInEveryPlace(t *testing.T) {
	for _, filler := range []string{"a", " ", "\t", "~", "\x80", "\xff"} {
		for place := range 18 {
			for c := range 256 {
				agrees(t, strings.Repeat(filler, place)+string([]byte{byte(c)})+strings.Repeat(filler, 17-place))
			}
		}
	}
}

func FuzzValidityAgreesWithHTTPGuts(f *testing.F) {
	f.Add("")
	f.Add("text/html; charset=\x7futf-8")
	f.Fuzz(agrees)
}
