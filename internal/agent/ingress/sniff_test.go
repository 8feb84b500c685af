package ingress

import (
	"strings"
	"testing"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/wire"
)

var firstBytes = map[string]protocol{
	"GET / HTTP/1.1\r\n":               protocolHTTP1,
	"propfind * HTTP/1.0\r\n":          protocolHTTP1,
	"GET / HTTP/7\r\n":                 protocolHTTP1, // to be refused in words
	"DEL":                              protocolLikelyHTTP,
	"POST ":                            protocolLikelyHTTP,
	"M-SEARCH /a/long/pa":              protocolLikelyHTTP,
	http2.ClientPreface[:16]:           protocolLikelyHTTP,
	http2.ClientPreface + "\x00":       protocolHTTP2,
	"\x16\x03\x01":                     protocolTLS,
	"PING":                             protocolUnclear,
	"PING\r\n":                         protocolOther,
	"GET key\r\n":                      protocolOther,
	"hello":                            protocolOther,
	"*1\r\n$4\r\nPING\r\n":             protocolOther,
	"\x00\x00\x00\x08\x04\xd2\x16\x2f": protocolOther, // PostgreSQL
	"SSH-2.0-":                         protocolOther,
}

func TestProtocolsAreToldByTheirFirstBytes(t *testing.T) {
	for text, want := range firstBytes {
		if got := recognize([]byte(text)); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}

func FuzzNoValidRequestEscapesItsRules(f *testing.F) {
	for text := range firstBytes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if text == "" {
			return
		}
		got := recognize([]byte(text))
		var request wire.Request
		if strings.Contains(text, "\n") && request.Parse(text+"\r\n") == nil && got != protocolHTTP1 {
			t.Errorf("%q was taken for %d", text, got)
		}
	})
}
