package lint

import (
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/internal/cli/plugin/plugintest"
)

func calling(rules string) string {
	return plugintest.Manifest("p", "dependencies: [{name: pay, service: {name: pay}, port: 80, "+rules+"}]")
}

func TestAdviceGoesToWhoeverWroteTheValues(t *testing.T) {
	const tight = "timeouts: {response: 2s, total: 4s}"
	wantFindings(t, calling("")+plugintest.Owner("pay", tight), `advice ServicePolicy "pay" spec: if attempts time out after 2s, only 2 of 3`)
	wantFindings(t, calling("")+plugintest.Defaults("org", "namespaceSelector: {matchLabels: {a: b}}, defaults: {"+tight+"}"),
		`advice ResilienceDefaults "org" spec.defaults: if attempts time out after 2s`)
	wantFindings(t, calling("timeouts: {total: 4s}")+plugintest.Defaults("org", "defaults: {timeouts: {response: 2s}}"),
		`advice "p" spec.dependencies[0]: if attempts time out after 2s, only 2 of 3 can start within timeouts.total 4s: raise that, or lower timeouts.response or retry.maxAttempts`+
			` (timeouts.response from ResilienceDefaults org, timeouts.total from dependency)`)
	// The profile replaces the values that did not fit.
	wantFindings(t, plugintest.Manifest("p", "defaults: {"+tight+"}, dependencies: [{name: a, host: a.test, port: 80, profile: LongRunning}]"))
	wantFindings(t, calling("")+plugintest.Defaults("org", "defaults: {bulkhead: {queue: {}}}"))
	wantFindings(t, plugintest.Manifest("p", "allServices: {}, defaults: {"+tight+"}")+plugintest.Service("a", "{port: 80}")+plugintest.Service("b", "{port: 80}"),
		`advice "p" spec.defaults: if attempts time out`)
}

func TestTheNewKindsAreChecked(t *testing.T) {
	wantFindings(t, plugintest.Owner("pay", "retry: {maxBodySize: 1Gi}")+calling(""), `error ServicePolicy "pay" spec.retry.maxBodySize: `)
	wantFindings(t, plugintest.Owner("pay", "fallback: {cache: {}}"), `error ServicePolicy "pay" : unknown field "spec.fallback"`)
	wantFindings(t, plugintest.Defaults("org", "namespaceSelector: {matchExpressions: [{key: a, operator: Is}]}"), `error ResilienceDefaults "org" spec.namespaceSelector.matchExpressions[0].operator: `)
	wantFindings(t, plugintest.Owner("pay", "retry: {methods: [POST]}, routes: [{name: a, idempotent: true}, {name: b}]"),
		`advice ServicePolicy "pay" spec.retry.methods: any POST`, `advice ServicePolicy "pay" spec.routes[0].idempotent: writes to any path`,
		`advice ServicePolicy "pay" spec.routes[1].match: route "a" comes first`)
	wantFindings(t, plugintest.Owner("pay", `routes: [{name: a, match: {pathPrefix: "/a/*"}}]`), `advice ServicePolicy "pay" : spec.routes[0].match.pathPrefix: "/a/*" is taken literally`)
	wantFindings(t, "{apiVersion: breakwater.io/v1alpha1, kind: ServicePolicy, metadata: {name: a}}", `error ServicePolicy "a" : apiVersion and kind must be`)
	wantFindings(t, "{apiVersion: networking.example.com/v1, kind: ServicePolicy, spec: {anything: 1}}")
}

func TestACallerIsToldThatTheOwnerForbidsRepeats(t *testing.T) {
	owner := plugintest.Owner("pay", `routes: [{name: charge, match: {path: "/accounts/{id}/charge"}, idempotent: false}]`)
	wantFindings(t, owner+calling(`routes: [{name: a, match: {path: "/accounts/{n}/charge"}, idempotent: true}]`),
		`advice "p" spec.dependencies[0].routes[0].idempotent: ServicePolicy shop/pay says idempotent: false`)
	wantFindings(t, owner+calling(`routes: [{name: a, match: {path: "/accounts/{n}/quote"}, idempotent: true}]`))
}

func TestARouteIsShadowedOnlyByOneThatTakesAllOfItsRequests(t *testing.T) {
	for matches, isShadowed := range map[string]bool{
		`pathPrefix: /a | path: "/a/{id}"`:                          true,
		`path: "/a/{id}" | path: /a/7`:                              true,
		`path: "/a/{id}" | path: "/a/{other}"`:                      true,
		`path: /a/7 | path: "/a/{id}"`:                              false,
		`path: /a | pathPrefix: /a`:                                 false,
		`headers: [{name: X}] | headers: [{name: x, value: gold}]`:  true,
		`headers: [{name: X, value: gold}] | headers: [{name: X}]`:  false,
		`headers: [{name: X}] | pathPrefix: /a`:                     false,
		`query: [{name: "a b"}] | query: [{name: "a b", value: c}]`: true,
		`query: [{name: a, value: b}] | query: [{name: a}]`:         false,
	} {
		t.Run(matches, func(t *testing.T) {
			first, second, _ := strings.Cut(matches, "|")
			var want []string
			if isShadowed {
				want = []string{`advice "p" spec.dependencies[0].routes[1].match: route "a" comes first`}
			}
			wantFindings(t, calling("routes: [{name: a, match: {"+first+"}}, {name: b, match: {"+second+"}}]"), want...)
		})
	}
}

func TestNamedPortsAreCheckedOnlyAgainstAServiceThatWasRead(t *testing.T) {
	policy := plugintest.Manifest("p", "dependencies: [{name: a, service: {name: a}, ports: [http, grpc]}, {name: b, host: 10.4.0.0/24, ports: [1, 2], tier: BestEffort}]")
	const second = `advice "p" spec.dependencies[1].fallback: `
	wantFindings(t, policy, second)
	wantFindings(t, policy+plugintest.Service("a", "{name: web, port: 80}"),
		`advice "p" : spec.dependencies[0].ports[0]: Service shop/a has no TCP port named "http"`, `advice "p" : spec.dependencies[0].ports[1]: `, second)
}

func TestPlainHTTPToPort443IsRefused(t *testing.T) {
	const (
		bare  = `error "p" spec.dependencies[0].tls: an API server drops a key with no value`
		plain = `error "p" spec.dependencies[0].tls: plain HTTP to the localPort`
	)
	for rules, want := range map[string][]string{
		"port: 443, localPort: 9001, tls: ":                {bare},
		"port: 8443, localPort: 9001, tls: null":           {bare},
		"port: 443, localPort: 9001, protocol: TCP, tls: ": {bare},
		"port: 443, localPort: 9001":                       {plain},
		"port: 443, localPort: 9001, tls: {}":              nil,
		"port: 443, localPort: 9001, protocol: TCP":        nil,
		"port: 443":                 nil,
		"port: 80, localPort: 9001": nil,
	} {
		t.Run(rules, func(t *testing.T) {
			wantFindings(t, plugintest.Manifest("p", "dependencies: [{name: a, host: a.test, "+rules+"}]"), want...)
		})
	}
}

func TestBareKeysAreNamedWhereTheyMatter(t *testing.T) {
	const dropped = ": an API server drops a key with no value, so this "
	wantFindings(t, calling("timeouts: , retry: , circuitBreaker: , fallback: , routes: "))
	wantFindings(t, calling("fallback: {cache: }"), `advice "p" spec.dependencies[0].fallback.cache`+dropped+"switches nothing on")
	wantFindings(t, calling("retry: {statusCodes: }"), `advice "p" spec.dependencies[0].retry.statusCodes`+dropped+"sets nothing")
	wantFindings(t, calling("routes: [{name: a, circuitBreaker: , match: {methods: }}]"),
		`advice "p" spec.dependencies[0].routes[0].circuitBreaker`+dropped+"switches nothing on", `advice "p" spec.dependencies[0].routes[0].match.methods`+dropped+"narrows nothing")
	wantFindings(t, strings.Replace(calling(""), "selector: {}", "selector: {matchLabels: {app: }}", 1), `advice "p" spec.selector.matchLabels.app`+dropped+"narrows nothing")
	wantFindings(t, plugintest.Manifest("p", "allServices: "), `advice "p" : the policy protects no call`, `advice "p" spec.allServices`+dropped+"switches nothing on")
	wantFindings(t, plugintest.Owner("pay", "routes: [{name: a, idempotent: }]"), `advice ServicePolicy "pay" spec.routes[0].idempotent`+dropped+"sets nothing")
	wantFindings(t, plugintest.Defaults("org", "namespaceSelector: "), `advice ResilienceDefaults "org" spec.namespaceSelector`+dropped+"narrows nothing")
}
