package agentconfig

import (
	"bufio"
	"bytes"
	"errors"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/internal/rule"
)

func sampleDependency(name, host string) Dependency {
	rules := Rules{Retry: Retry{Retry: rule.Retry{MaxAttempts: 1, Multiplier: 1.5}}, Timeouts: rule.Timeouts{Total: 1500 * time.Millisecond}}
	return Dependency{Name: name, Target: Target{Host: host, Port: 80}, Breaker: Breaker{Breaker: rule.Breaker{Disabled: true}}, Bulkhead: rule.Bulkhead{MaxConcurrent: 1}, Rules: rules}
}

func sampleDocument() Document {
	dep := sampleDependency("pay", "pay")
	dep.Target.Addresses = []netip.Addr{netip.IPv6Loopback()}
	dep.Breaker.FailureStatusCodes = []int{}
	dep.Rules.Fallback.Static = &Static{Status: 200, Body: []byte("shared"), Headers: map[string]string{"cache": "a header, not a field"}}
	own := dep.Rules
	own.Fallback = Fallback{Static: &Static{Status: 202}, Cache: &Cache{MaxBytes: 1}}
	dep.Routes = []Route{{Name: "inherits", Rules: dep.Rules}, {Name: "own", Rules: own}, {Name: "none", Rules: Rules{Retry: own.Retry}}}
	return NewDocument(Policy{Name: "p", Revision: "1", Created: time.Unix(1, 0).UTC(), Dependencies: []Dependency{dep}})
}

func encode(t testing.TB, doc Document) []byte {
	t.Helper()
	data, err := doc.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestADocumentSurvivesEncodingWithItsSharedBodyWrittenOnce(t *testing.T) {
	doc := sampleDocument()
	data := encode(t, doc)
	if n := bytes.Count(data, []byte(`"body"`)); n != 1 || bytes.Contains(data, []byte("\n")) {
		t.Errorf("want one line and one body: %s", data)
	}
	decoded, err := Decode(bytes.NewReader(append([]byte("\ufeff"), data...)))
	if err != nil || !reflect.DeepEqual(decoded, sampleDocument()) || !reflect.DeepEqual(doc, sampleDocument()) {
		t.Errorf("error %v, decoded %+v", err, decoded)
	}
}

func TestDecodeNamesTheFault(t *testing.T) {
	good := string(encode(t, sampleDocument()))
	edit := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	for input, want := range map[string]string{
		"\n":                                        "empty",
		good[:len(good)-1]:                          "unexpected end",
		good + good:                                 `"p" is empty or repeated`,
		`{"policies":[]}`:                           "not 0",
		`{"version":2,"future":1}`:                  "not 2",
		`{"version":1,"future":1}`:                  `unknown field "future"`,
		edit(`"1.5s"`, `"soon"`):                    `invalid duration "soon"`,
		edit(`"1.5s"`, `"-1s"`):                     `dependency "pay": timeouts: must not be negative`,
		edit(`"host":"pay"`, `"host":"Pay"`):        "target: needs a lower-case host",
		edit(`"disabled":true,`, ""):                "circuitBreaker: ",
		edit(`"maxConcurrent":1`, `"queueSize":1`):  "bulkhead.maxConcurrent",
		edit(`"maxAttempts":1`, `"maxAttempts":0`):  "retry.maxAttempts",
		edit(`"status":202`, `"status":101`):        `route "own": fallback.static.status`,
		edit(`a header,`, `a\r\nheader`):            "not a valid header",
		edit(`"target"`, `"tls":{},"target"`):       "tls: needs a localPort",
		edit(`"target"`, `"override":{},"target"`):  "override.state",
		strings.Repeat(" ", MaxDocumentBytes) + "1": "larger than 32 MiB",
	} {
		if _, err := Decode(strings.NewReader(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error is %v, want %q", err, want)
		}
	}
}

func TestRestrictLeavesOutWhatAnAgentCannotRead(t *testing.T) {
	data := encode(t, sampleDocument())
	older := KnownFields()
	dependency := older["policies"]["dependencies"]
	delete(dependency["routes"]["rules"]["fallback"], "cache")
	delete(dependency, "tls") // not in use, so not lacking
	if older.Covers(KnownFields()) || !KnownFields().Covers(older) {
		t.Error("only the newer fields cover the older")
	}
	restricted, lacking, err := older.Restrict(data)
	if err != nil || !slices.Equal(lacking, []string{"policies.dependencies.routes.rules.fallback.cache"}) {
		t.Fatalf("error %v, lacking %v", err, lacking)
	}
	want := sampleDocument()
	want.Policies[0].Dependencies[0].Routes[1].Rules.Fallback.Cache = nil
	if got, err := Decode(bytes.NewReader(restricted)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("error %v, document %s", err, restricted)
	}
}

func TestMessagesAreBoundedAndTolerateNewMembers(t *testing.T) {
	line := `{"refusal":"` + strings.Repeat("x", 100) + `","future":1}` + "\n"
	reader := bufio.NewReaderSize(strings.NewReader(line+line), 16)
	if notice, err := ReadMessage[Notice](reader, len(line)); err != nil || len(notice.Refusal) != 100 {
		t.Errorf("at the limit: %+v, %v", notice, err)
	}
	if _, err := ReadMessage[Notice](reader, len(line)-1); !errors.Is(err, ErrMessageTooLong) {
		t.Errorf("over the limit: %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(f, sampleDocument()))
	f.Add(encode(f, discoveredDocument(2)))
	f.Add([]byte(`{"version":1}{"version":1,"policies":[{"name":"a"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		doc, err := Decode(bytes.NewReader(data))
		if err != nil {
			return
		}
		Merge(doc.Policies)
		once := encode(t, doc)
		if again, err := Decode(bytes.NewReader(once)); err != nil || !bytes.Equal(encode(t, again), once) {
			t.Fatalf("%s does not survive decoding (error %v)", once, err)
		}
	})
}

// FuzzHello holds that no announcement of fields can break a snapshot's framing.
func FuzzHello(f *testing.F) {
	f.Add([]byte(`{"fields":{"version":{"a":{}},"policies":{"dependencies":{"rules":null}}}}` + "\n"))
	document := encode(f, sampleDocument())
	f.Fuzz(func(t *testing.T, line []byte) {
		hello, err := ReadMessage[Hello](bufio.NewReader(bytes.NewReader(line)), MaxHelloBytes)
		if err != nil {
			return
		}
		if restricted, _, err := hello.Fields.Restrict(document); err != nil || len(restricted) > len(document) || bytes.Contains(restricted, []byte("\n")) {
			t.Fatalf("error %v, document %s", err, restricted)
		}
	})
}
