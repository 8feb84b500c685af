package explain

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/plugintest"
	"github.com/breakwater-dev/breakwater/internal/injector"
)

const checkout = `defaults: {timeouts: {idle: 1m}, retry: {maxAttempts: 4, idempotencyHeader: Key}, circuitBreaker: {failureRatePercent: 70}}, dependencies: [
  {name: pay, service: {name: pay}, port: 80, localPort: 9001, tier: Critical, profile: Internal, retry: {maxAttempts: 4}, bulkhead: {maxConcurrent: 9, queue: {}}, routes: [
    {name: quote, match: {pathPrefix: /quote, methods: [POST]}, idempotent: true, timeouts: {response: 20s}},
    {name: report, match: {pathPrefix: /report}, circuitBreaker: {openDuration: 1m}},
    {name: events, match: {pathPrefix: /events}, streaming: true}]},
  {name: cdn, host: "*.cdn.test", port: 443, tier: BestEffort, fallback: {cache: {maxStale: 1m}}},
  {name: rpc, host: rpc.test, port: 50051, retry: {grpcCodes: [Aborted]}, rateLimit: {perSecond: 2.5}, hedge: {delay: 9ms}, bulkhead: {adaptive: {}}},
  {name: db, host: db.test, port: 5432, protocol: TCP},
  {name: bank, host: bank.test, port: 443, localPort: 9002, tls: {}, connections: Shared},
  {name: stock, service: {name: stock}, port: 80, loadBalancing: Endpoints},
  {name: idle, host: idle.test, port: 80, circuitBreaker: {disabled: true}, bulkhead: {queue: {}}},
  {name: own, host: 127.0.0.1, port: 81}]`

func explain(t *testing.T, call string, headers ...string) Explanation {
	t.Helper()
	return explainWith(t, nil, call, headers...)
}

func explainWith(t *testing.T, agent *agentconfig.State, call string, headers ...string) Explanation {
	t.Helper()
	specific := plugintest.Policy(t, "checkout", checkout)
	specific.Spec.Selector.MatchLabels = map[string]string{"app": "checkout"}
	general := plugintest.Policy(t, "all", `mode: Observe, dependencies: [{name: lost, host: db.test, port: 5432}, {name: mail, host: mail.test, port: 80}]`)
	pod := &corev1.Pod{Spec: corev1.PodSpec{InitContainers: []corev1.Container{{Name: injector.AgentContainer}}}}
	method, address, _ := strings.Cut(call, " ")
	parsed, err := ParseCall(method, address, headers)
	if err != nil {
		t.Fatal(err)
	}
	return (&Caller{Pod: pod, Agent: agent, Settings: injector.Combine([]*v1alpha1.ResiliencePolicy{general, specific})}).Explain(parsed)
}

func TestCallsMatchAsInTheAgent(t *testing.T) {
	for call, want := range map[string]struct{ match, warning string }{
		"GET pay": {"checkout/pay/ repeatable", ""},
		"post http://PAY.shop.svc.:80/quote/1?a=b":  {"checkout/pay/quote repeatable", ""},
		"POST pay/quote/%2e%2e/charge":              {"checkout/pay/", ""},
		"POST pay/quotes":                           {"checkout/pay/", ""},
		"GET localhost:9001/events":                 {"checkout/pay/events repeatable", ""},
		"GET https://a.b.cdn.test/x":                {"checkout/cdn/ connection", "cannot read this call"},
		"GET grpc://rpc.test:50051/a.B/C":           {"checkout/rpc/", ""},
		"GET db.test:5432":                          {"checkout/db/ connection", ""},
		"GET 127.0.0.1:9002":                        {"checkout/bank/ repeatable", ""},
		"GET 127.0.0.1:81":                          {"checkout/own/ repeatable", "never captured"},
		"GET mail.test/?next=http://elsewhere.test": {"all/mail/ repeatable", "Observe mode"},
		"GET https://bank.test":                     {"", "served only at http://127.0.0.1:9002"},
		"GET pay:8080":                              {"", "with port 80, and the call goes to port 8080"},
		"GET 10.1.2.3":                              {"", "ask again by name"},
		"GET https://cdn.test":                      {"", ""},
	} {
		t.Run(call, func(t *testing.T) {
			e := explain(t, call)
			var got string
			if m := e.Match; m != nil {
				got = fmt.Sprintf("%s/%s/%s", m.Policy, m.Dependency, m.Route) +
					map[bool]string{true: " repeatable"}[m.Repeatable] + map[bool]string{true: " connection"}[m.Connection]
			}
			if warnings := strings.Join(e.Warnings, "\n"); got != want.match || !strings.Contains(warnings, want.warning) || want.warning == "" && warnings != "" {
				t.Errorf("got %q with %q, want %q", got, warnings, want)
			}
		})
	}
}

func TestAnIdempotencyHeaderMakesAWriteRepeatable(t *testing.T) {
	if !explain(t, "POST pay/charge", "key: 1").Match.Repeatable {
		t.Error("it does not")
	}
}

func TestEachValueNamesTheLayerThatDecidedIt(t *testing.T) {
	for call, values := range map[string][]Value{
		"GET pay": {
			{"timeouts.response", "1s", "profile Internal", false},
			{"timeouts.idle", "1m", "defaults", false},
			{"retry.maxAttempts", "4", "dependency", false}, // though defaults say the same
			{"retry.initialDelay", "100ms", "built-in", false},
			{"circuitBreaker.failureRatePercent", "30", "tier Critical", false},
			{"bulkhead.queue.size", "20", "built-in", false},
			{"connections", "PerCaller", "built-in", false},
		},
		"GET localhost:9002": {{"connections", "Shared", "dependency", false}},
		"GET stock":          {{"connections", "Shared", "dependency", true}},
		"POST pay/quote":     {{"timeouts.response", "20s", "route quote", false}, {"timeouts.total", "20.5s", "route quote", true}},
		"GET pay/report": {
			{"circuitBreaker.strategy", "Classic", "route report", true},
			{"circuitBreaker.openDuration", "1m", "route report", false},
			{"circuitBreaker.failureRatePercent", "30", "tier Critical", false},
		},
		"GET grpc://pay:80/events/Watch": {{"timeouts.total", "none", "route events", true}},
		"GET pay/events":                 {{"timeouts.total", "none", "route events", true}, {"timeouts.idle", "1m", "defaults", false}},
		"GET a.cdn.test:443":             {{"retry.maxAttempts", "1", "tier BestEffort", false}, {"fallback.cache.maxStale", "1m", "dependency", false}, {"fallback.cache.maxSize", "8Mi", "built-in", false}},
		"GET grpc://rpc.test:50051":      {{"timeouts.total", "15s once known to be unary", "built-in", false}, {"retry.grpcCodes", "Aborted", "dependency", false}},
		"POST grpc://rpc.test:50051": {
			{"hedge.delay", "9ms", "dependency", false},
			{"rateLimit.perSecond", "2.5", "dependency", false},
			{"rateLimit.burst", "3", "built-in", false},
			{"bulkhead.adaptive.minConcurrent", "5", "built-in", false},
		},
		"GET tcp://db.test:5432": {{"timeouts.idle", "none", "built-in", false}},
	} {
		got := explain(t, call).Match.Values
		for _, want := range values {
			if !slices.Contains(got, want) {
				t.Errorf("%s: %v is not among %v", call, want, got)
			}
		}
	}
}

func TestSettingsWithNoEffectAreLeftOut(t *testing.T) {
	for call, want := range map[string][]string{
		"GET idle.test": {"circuitBreaker.disabled", "bulkhead.maxConcurrent"},
		"GET mail.test": {
			"circuitBreaker.strategy", "circuitBreaker.failureRatePercent", "circuitBreaker.minimumCalls", "circuitBreaker.window",
			"circuitBreaker.consecutiveFailures", "circuitBreaker.slowCallDuration", "circuitBreaker.slowCallRatePercent", "bulkhead.maxConcurrent",
		},
	} {
		var got []string
		for _, value := range explain(t, call).Match.Values {
			if strings.HasPrefix(value.Field, "circuitBreaker") || strings.HasPrefix(value.Field, "bulkhead") {
				got = append(got, value.Field)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", call, got, want)
		}
	}
}

func TestTheBreakerIsThatOfTheCall(t *testing.T) {
	open := func(operation, address string) agentconfig.PartState {
		return agentconfig.PartState{Operation: operation, Address: address, Breaker: agentconfig.BreakerOpen, Reason: "why"}
	}
	agent := &agentconfig.State{Policies: []agentconfig.PolicyState{{Name: "checkout", Dependencies: []agentconfig.DependencyState{
		{Name: "pay", Breaker: agentconfig.BreakerHalfOpen, Reason: "quote: why", Breakers: []agentconfig.PartState{open("GET /cards/*", ""), open("quote", "")}},
		{Name: "cdn", Breaker: agentconfig.BreakerHalfOpen, Reason: "a.cdn.test: why", Breakers: []agentconfig.PartState{open("", "a.cdn.test")}},
		{Name: "rpc", Breaker: agentconfig.BreakerHalfOpen, Reason: "/a.B/C: why", Breakers: []agentconfig.PartState{open("/a.B/C", "")}},
		{Name: "db", Breaker: agentconfig.BreakerOpen, Reason: "10.0.0.1: why", Breakers: []agentconfig.PartState{open("", "10.0.0.1")}},
		{Name: "bank", Breaker: agentconfig.BreakerHalfOpen, Reason: "open for 30s"},
	}}}}
	check := func(calls map[string]string) {
		t.Helper()
		for call, want := range calls {
			m := explainWith(t, agent, call).Match
			if got := fmt.Sprintf("%s (%s) %s", m.Breaker, m.Reason, m.OtherBreakers); got != want {
				t.Errorf("%s: got %s, want %s", call, got, want)
			}
		}
	}
	check(map[string]string{
		"GET pay/cards/7?a=b":             "Open (GET /cards/*: why) [quote]",
		"PUT pay/cards/7":                 "Closed () [GET /cards/* quote]",
		"GET pay/cards":                   "Closed () [GET /cards/* quote]",
		"POST pay/quote/7":                "Open (quote: why) [GET /cards/*]",
		"GET https://a.cdn.test":          "Open (a.cdn.test: why) []",
		"GET https://b.cdn.test":          "Closed () [a.cdn.test]",
		"GET grpc://rpc.test:50051/a.B/C": "Open (/a.B/C: why) []",
		"GET grpc://rpc.test:50051/a.B/D": "Closed () [/a.B/C]",
		"GET tcp://db.test:5432":          "Open (10.0.0.1: why) []",
		"GET 127.0.0.1:9002":              "HalfOpen (open for 30s) []",
	})

	agent.Policies[0].Dependencies[0] = agentconfig.DependencyState{Name: "pay", Breaker: agentconfig.BreakerOpen, Reason: "all of it"}
	check(map[string]string{"POST pay/quote": "Open (all of it) []", "GET pay/report": "Closed () []"})
}

func TestABadCallIsNamed(t *testing.T) {
	for want, call := range map[string][]string{
		"write tcp://HOST:PORT": {"GET", "postgres://db:5432"},
		"needs a port":          {"GET", "tcp://db"},
		"from 1 to 65535":       {"GET", "pay:70000"},
		"no host":               {"GET", "/v1/quote"},
		"not an HTTP method":    {"G T", "pay"},
		`"Name: value"`:         {"GET", "pay", "Key"},
		"invalid URL escape":    {"GET", "http://user:secret@pay/%zz"},
	} {
		if _, err := ParseCall(call[0], call[1], call[2:]); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %q", call, err, want)
		}
	}
}

func FuzzAParsedCallHasAHostAndPort(f *testing.F) {
	for _, seed := range []string{"pay", "https://u:p@[::1]:8/a?b", "tcp://db:0", "://", "grpc://a:1"} {
		f.Add("GET", seed, "A: b")
	}
	f.Fuzz(func(t *testing.T, method, address, header string) {
		if call, err := ParseCall(method, address, []string{header}); err == nil && (call.port == 0 || call.URL.Hostname() == "" || call.URL.User != nil) {
			t.Errorf("%q is read as %+v", address, call)
		}
	})
}
