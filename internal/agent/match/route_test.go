package match

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/header"
)

type (
	match  = agentconfig.Match
	values = []agentconfig.ValueMatch
)

// request reads "METHOD target name:value ...".
func request(line string) Request {
	words := strings.Split(line, " ")
	r := Request{Method: words[0], Target: words[1]}
	for _, field := range words[2:] {
		name, value, _ := strings.Cut(field, ":")
		r.Fields = r.Fields.With(name, value)
	}
	return r
}

func TestWhatARouteTakes(t *testing.T) {
	for _, test := range []struct {
		match        match
		takes, skips []string
	}{
		{match{}, []string{"GET /", "OPTIONS *", "CONNECT "}, nil},
		{match{PathPrefix: "/v1/"},
			[]string{"GET /v1", "GET /v1/a?b", "GET /%761/a", "GET //v1//a", "GET /a/../v1", "GET /./v1/%zz", "GET /../v1"},
			[]string{"GET /v10", "GET /V1", "GET /v1%2Fa", "GET /v1/../a", "GET /v1/%2e%2E/a", "GET /v1/..%2Fa", "GET /?/v1"}},
		{match{PathPrefix: "/caf%C3%A9"}, []string{"GET /café", "GET /caf%c3%a9/a"}, []string{"GET /caf%25C3%25A9"}},
		{match{Path: "/"}, []string{"GET /", "GET //?a"}, []string{"GET /a", "OPTIONS *"}},
		{match{Path: "/a/{id}/b", Methods: []string{"POST"}},
			[]string{"POST /a/1/b", "POST /a/1%2F2/b?c", "POST /a//1/%62"},
			[]string{"PUT /a/1/b", "POST /a/b", "POST /a//b", "POST /a/1/2/b", "POST /a/1/b/", "POST /a/1/b/c", "POST /a/1%2Fb"}},
		{match{Path: "/a/{id}"}, []string{"GET /a/1"}, []string{"GET /a/", "GET /a", "GET /a/."}},
		{match{Headers: values{{Name: "X-Tier", Value: "gold"}, {Name: "X-Any"}}},
			[]string{"GET / x-tier:gold X-ANY:"},
			[]string{"GET / x-tier:gold", "GET / x-tier:Gold x-any:1", "GET / x-tier:gold x-tier:tin x-any:1"}},
		{match{Headers: values{{Name: "Host", Value: "pay"}}}, []string{"GET / host:pay"}, []string{"GET / host:other"}},
		{match{Query: values{{Name: "dry run", Value: "a&b"}, {Name: "v"}}},
			[]string{"GET /?dry+run=a%26b&v", "GET /?v=2&dry%20run=a%26b"},
			[]string{"GET /?dry+run=a&b&v", "GET /?dry+run=a%26b", "GET /?dry+run=a%26b&v&dry+run=c"}},
	} {
		routes := NewRoutes([]agentconfig.Route{{Match: test.match}})
		for want, lines := range map[int][]string{0: test.takes, -1: test.skips} {
			for _, line := range lines {
				r := request(line)
				r.Host = r.Fields.Get("host")
				if got := routes.Find(r); got != want {
					t.Errorf("%+v: %q finds %d", test.match, line, got)
				}
			}
		}
	}
}

// ledger has a caller that would repeat everything, and an owner that forbids some of it.
var ledger = NewRoutes([]agentconfig.Route{
	{Name: "caller's", Idempotent: true},
	{Owners: true, Match: match{Path: "/accounts/{id}/charge", Query: values{{Name: "dry", Value: "1"}}}},
	{Owners: true, Unrepeatable: true, Match: match{Path: "/accounts/{id}/charge"}},
	{Owners: true, Unrepeatable: true, Match: match{PathPrefix: "/rpc", Methods: []string{"POST"}, Query: values{{Name: "op", Value: "pay"}}}},
	{Owners: true, Unrepeatable: true, Match: match{PathPrefix: "/soap", Headers: values{{Name: "Action", Value: "pay"}}}},
})

func TestNoSpellingOfAnUnrepeatableWriteIsIdempotent(t *testing.T) {
	for want, lines := range map[bool][]string{
		false: {
			"POST /accounts/1/charge", "PUT /accounts/1/charge/", "POST /Accounts/1/CHARGE", "POST //accounts/1/%63harge",
			"POST /accounts/1/quote/../charge", "POST /accounts/1%2Fcharge", "POST /accounts/1/charge;v=1", `POST /accounts\1\charge`,
			"POST /accounts/1/%2563harge", "POST /accounts/1/charge#a", "POST /accounts//charge", "POST /accounts/1/charge?dry=1&dry=0",
			"POST /rpc?op=pay", "post /rpc/a?op=list&%6fp=PAY", "POST /rpc?a;op=pay", "POST /soap action:list,pay", "POST /soap action:list action:pay",
		},
		true: {
			"GET /accounts/1/charge", "POST /accounts/1/quote", "POST /accounts/a%2Fb/quote", "POST /accounts/1/charges", "POST /accounts/1/charge?dry=1",
			"PUT /rpc?op=pay", "POST /rpc?op=list", "POST /soap action:list",
		},
	} {
		for _, line := range lines {
			if got := ledger.Idempotent(&agentconfig.Route{Idempotent: true}, request(line)); got != want {
				t.Errorf("%q: idempotent is %v", line, got)
			}
		}
	}
}

func FuzzNoDotSegmentReachesTheRoutes(f *testing.F) {
	for _, seed := range []string{"quote/../charge", "quote/%2e%2E/charge", "quote/%zz/../charge", "quote/%zz/%2e%2e/charge", ".well-known/x", "a%2Fb//%25"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		got := canonical("/" + written)
		if strings.Contains(got+"/", "/../") || strings.Contains(got+"/", "/./") || strings.Contains(got, "//") || canonical(got) != got {
			t.Errorf("/%s is matched as %s, and that as %s", written, got, canonical(got))
		}
	})
}

// FuzzNoServerTakesARepeatableWriteForACharge compares with Go's router, and with the other
// ways in which servers read a path.
func FuzzNoServerTakesARepeatableWriteForACharge(f *testing.F) {
	for _, seed := range []string{"accounts/1/charge", "accounts/1/x/%2e%2e/%63harge/", "accounts%2F1;a/charge", `x/..;/accounts\%zz/charge`} {
		f.Add(seed)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/accounts/{id}/charge", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) })
	charge, parameters := regexp.MustCompile(`(?i)^/accounts/[^/]+/charge/?$`), regexp.MustCompile(`;[^/]*`)
	steps := []func(string) string{
		func(p string) string { return parameters.ReplaceAllString(p, "") },
		func(p string) string { return unescape(p, url.PathUnescape) },
		func(p string) string { return strings.ReplaceAll(p, `\`, "/") },
		path.Clean,
		func(p string) string { return unescape(p, url.PathUnescape) },
		path.Clean,
	}
	f.Fuzz(func(t *testing.T, written string) {
		written, _, _ = strings.Cut("/"+written, "?")
		if ledger.Unrepeatable(Request{Method: http.MethodPost, Target: written}) {
			return
		}
		if parsed, err := url.ParseRequestURI(written); err == nil {
			answer := httptest.NewRecorder()
			mux.ServeHTTP(answer, &http.Request{Method: http.MethodPost, URL: parsed})
			if answer.Code == http.StatusCreated {
				t.Errorf("net/http takes %q for a charge", written)
			}
		}
		for chosen := range 1 << len(steps) {
			read := written
			for i, step := range steps {
				if chosen>>i&1 == 1 {
					read = step(read)
				}
			}
			if charge.MatchString(read) {
				t.Fatalf("%q can be read as %q", written, read)
			}
		}
	})
}

// crowd has as many routes as a policy may, all alike up to their last segment.
func crowd() (Routes, Request) {
	var routes []agentconfig.Route
	for i := range 256 {
		routes = append(routes, agentconfig.Route{Match: match{Path: fmt.Sprint("/accounts/{id}/operation", i), Headers: values{{Name: "a"}}, Query: values{{Name: "b"}}}})
	}
	routes[255].Unrepeatable = true
	return NewRoutes(routes), Request{Method: http.MethodPost, Target: "/accounts/17/operation255?b=1", Fields: header.List{}.With("a", "1")}
}

func TestMatchingAllocatesNothing(t *testing.T) {
	routes, r := crowd()
	allocations := testing.AllocsPerRun(10, func() {
		if routes.Find(r) != 255 || !routes.Unrepeatable(r) {
			t.Error("the last route does not match")
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkTheLastOf256Routes(b *testing.B) {
	routes, r := crowd()
	for b.Loop() {
		routes.Find(r)
	}
}
