package queue

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/internal/header"
)

func fields(pairs ...string) (list header.List) {
	for pair := range slices.Chunk(pairs, 2) {
		list = list.With(pair[0], pair[1])
	}
	return list
}

func charge() *Write {
	return &Write{
		ID: "7JQ3V2XKD4TMLZ5RWB6NHCYAEF", Route: "charge", Target: "payments.billing.svc.cluster.local:80", HTTP2: true,
		Method: "POST", Host: "payments.billing", Path: "/v1/charges/a%2Fb?dry=0",
		Fields:  fields("content-type", "application/octet-stream", "X-tag", "caf\xe9", "X-tag", "", "Idempotency-Key", "order-17"),
		Omitted: []string{"authorization", "cookie"},
		Body:    []byte("\x00\xff\r\n\r\namount=5"),
	}
}

func mustEncode(t testing.TB, w *Write) *Message {
	t.Helper()
	m, err := w.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// Brokers hold such messages, so the file must never be changed.
func TestAStoredMessageOfVersion1OpensWhole(t *testing.T) {
	data, err := os.ReadFile("testdata/version1.json")
	if err != nil {
		t.Fatal(err)
	}
	var m Message
	if err := json.Unmarshal(data, &m); err != nil {
		t.Fatal(err)
	}
	if got, err := m.Decode(); err != nil || !reflect.DeepEqual(got, charge()) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, charge())
	}
}

func TestAWriteReadsBackAsItWas(t *testing.T) {
	for _, want := range []*Write{charge(), {ID: "1", Method: "DELETE", Path: "//", Body: []byte{}}} {
		if got, err := mustEncode(t, want).Decode(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	}
}

func TestAWriteThatWouldReadBackOtherwiseIsRefused(t *testing.T) {
	for name, spoil := range map[string]func(*Write){
		"a space in the path":     func(w *Write) { w.Path = "/a b" },
		"an absolute URL":         func(w *Write) { w.Path = "http://other.test/" },
		"no path":                 func(w *Write) { w.Path = "*" },
		"a line break in a value": func(w *Write) { w.Fields[0].Value = "a\r\nX-Admin: 1" },
		"a line break in Host":    func(w *Write) { w.Host = "a\r\nX-Admin: 1" },
		"framing":                 func(w *Write) { w.Fields = w.Fields.With("Transfer-Encoding", "chunked") },
	} {
		w := charge()
		spoil(w)
		if _, err := w.Encode(); err == nil {
			t.Errorf("%s: it was encoded", name)
		}
	}
}

func TestDamagedMessagesAreRefusedWithoutQuotingThem(t *testing.T) {
	for name, spoil := range map[string]func(*Message){
		"no headers":  func(m *Message) { m.Header = nil },
		"no id":       func(m *Message) { m.Header.Del(headerID) },
		"no data":     func(m *Message) { m.Data = nil },
		"a short one": func(m *Message) { m.Data = m.Data[:len(m.Data)-1] },
		"two in one":  func(m *Message) { m.Data = bytes.Repeat(m.Data, 2) },
		"a URL":       func(m *Message) { m.Data = bytes.Replace(m.Data, []byte(" /"), []byte(" http://other.test/"), 1) },
	} {
		m := mustEncode(t, charge())
		spoil(m)
		if _, err := m.Decode(); err == nil || errors.Is(err, ErrNewerVersion) || strings.Contains(err.Error(), "charges") {
			t.Errorf("%s: got the error %v", name, err)
		}
	}
	m := mustEncode(t, charge())
	m.Header.Set(headerVersion, "2")
	if _, err := m.Decode(); !errors.Is(err, ErrNewerVersion) {
		t.Errorf("version 2: got the error %v", err)
	}
}

func TestCredentialsAreKnownByName(t *testing.T) {
	for want, names := range map[bool]string{
		true: "Authorization Cookie X-API-Key apikey api_key X-Auth X-Auth-Token X-Amz-Security-Token X-Goog-Api-Key Ocp-Apim-Subscription-Key " +
			"X-Vault-Token Private-Token X-Client-Secret X-Hub-Signature-256 X-CSRFToken X-Session-Id Cf-Access-Jwt-Assertion X-Amzn-Oidc-Data DPoP X-Password " +
			"X-Page-Access-Token X-Auth-Cache-Key",
		false: "Content-Type Idempotency-Key X-Idempotency-Key X-Partition-Key X-Author X-Request-Id traceparent X-Tenant Keyword If-Match X-Shipping " +
			"X-Idempotency-Token X-Next-Page-Token X-Fencing-Token",
	} {
		for name := range strings.FieldsSeq(names) {
			if Credential(name) != want {
				t.Errorf("Credential(%q) is %t", name, !want)
			}
		}
	}
}

func TestFieldsAreStoredDroppedOrUndecided(t *testing.T) {
	got := Select(fields(
		"Host", "h", "Connection", "X-Hop", "x-hop", "1", "Expect", "100-continue", "Content-Length", "5", "Proxy-Authorization", "p",
		"Cookie", "a", "X-Email", "f", "cookie", "b", "X-Token", "g", "Authorization", "c", "x-token", "h", "X-Api-Key", "d", "Accept", "e", "X-Session", "",
	), []string{"x-api-key", "Proxy-Authorization"}, []string{"COOKIE", "X-Email", "X-Absent"})
	want := Selection{
		Stored:  fields("X-Api-Key", "d", "Accept", "e", "X-Session", ""),
		Dropped: []string{"cookie", "x-email"}, Undecided: []string{"authorization", "x-token"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

// Whatever decodes is a request for a path, and is stored again unchanged.
func FuzzDecode(f *testing.F) {
	seed := mustEncode(f, charge())
	f.Add(seed.Data)
	f.Add([]byte("PUT /a HTTP/1.0\r\nConnection: x\r\nX: 1\r\nContent-Length: 0\r\n\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := (&Message{Header: seed.Header, Data: data}).Decode()
		if err != nil {
			return
		}
		second, err := mustEncode(t, first).Decode()
		if err != nil || !reflect.DeepEqual(first, second) || !strings.HasPrefix(first.Path, "/") {
			t.Errorf("%+v became %+v, %v", first, second, err)
		}
	})
}
