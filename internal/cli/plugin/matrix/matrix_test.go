package matrix

import (
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/internal/cli/plugin/plugintest"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
)

func example(t *testing.T) *Matrix {
	t.Helper()
	m := New()
	_, err := m.Add(plugintest.Policy(t, "checkout", `mode: Observe, defaults: {circuitBreaker: {window: 1m}}, dependencies: [
  {name: pay, service: {name: pay}, port: 80, tier: Critical, profile: Internal, retry: {methods: [GET, PUT]}, bulkhead: {maxConcurrent: 5, queue: {}},
   circuitBreaker: {consecutiveFailures: 2, slowCallDuration: 1s}, fallback: {failover: {host: spare.test}},
   routes: [{name: odd, match: {pathPrefix: "/a|<b>*_[c](d)"}, idempotent: true, timeouts: {total: 9s}}]},
  {name: cdn, host: "*.cdn.test", port: 443, protocol: TCP, circuitBreaker: {disabled: true}}]`), related.New(""))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestMarkdownHasEffectiveValuesAndKeepsTextAsText(t *testing.T) {
	const want = `### shop/checkout (Observe)

| Dependency | Target | Tier | Connect | Response | Total | Attempts | Breaker | Bulkhead | Fallback |
| --- | --- | --- | --- | --- | --- | --- | --- | --- | --- |
| pay | pay.shop:80 | Critical | 500ms | 1s | 3s | 3, also PUT | 30% in 1m or 2 in a row or 80% over 1s, open 30s | 5 + 20 queued | failover |
| └ odd | /a\|\<b\>\*\_\[c\](d) |  | 500ms | 1s | 9s | 3, writes too |  |  | failover |
| cdn | \*.cdn.test:443 (TCP) | Standard | 2s | none | 15s | 3 | none | none | none |
`
	if got := example(t).Markdown(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestMermaidDrawsEachEdgeOnceAndKeepsTextAsText(t *testing.T) {
	const want = `flowchart LR
  n1["shop/checkout"]
  n2(["pay.shop:80"])
  n1 ==>|"pay (Critical)"| n2
  n3(["spare.test:80"])
  n1 -.->|"pay (failover)"| n3
  n4(["#42;.cdn.test:443"])
  n1 -->|"cdn (Standard)"| n4
`
	if got := example(t).Mermaid(nil, nil); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestOptInRulesShowInTheirColumns(t *testing.T) {
	m := New()
	_, err := m.Add(plugintest.Policy(t, "checkout", `dependencies: [{name: pay, service: {name: pay}, port: 80, loadBalancing: Endpoints,
  hedge: {percentile: 99.5}, rateLimit: {perSecond: 0.5}, bulkhead: {maxConcurrent: 50, adaptive: {}}, circuitBreaker: {scope: Fleet, quorumPercent: 30},
  routes: [{name: a, hedge: {delay: 20ms}, fault: {percent: 1, status: 503, until: "2030-01-02T15:04:05Z"}}]}]`), related.New(""))
	const want = `| pay | pay.shop:80 (endpoints) | Standard | 2s | 10s | 15s | 3, hedged at p99.5 | 50% in 10s or 30% of pods, open 30s | 5 to 50, 0.5/s | none |
| └ a | / (fault) |  | 2s | 10s | 15s | 3, hedged at 20ms |  |  | none |
`
	if got := m.Markdown(); err != nil || !strings.HasSuffix(got, want) {
		t.Errorf("got %v\n%swant\n%s", err, got, want)
	}
}

func TestARouteShowsABreakerOnlyIfItHasItsOwn(t *testing.T) {
	m := New()
	_, err := m.Add(plugintest.Policy(t, "checkout", `dependencies: [{name: pay, service: {name: pay}, port: 80, bulkhead: {queue: {}}, routes: [
  {name: a, match: {pathPrefix: /a}}, {name: b, match: {pathPrefix: /b}, circuitBreaker: {openDuration: 5s}},
  {name: c, match: {pathPrefix: /c}, circuitBreaker: {strategy: Adaptive, consecutiveFailures: 3, slowCallDuration: 1s}}]}]`), related.New(""))
	const want = `| pay | pay.shop:80 | Standard | 2s | 10s | 15s | 3 | adaptive, half-open at 50% in 10s | none | none |
| └ a | /a |  | 2s | 10s | 15s | 3 |  |  | none |
| └ b | /b |  | 2s | 10s | 15s | 3 | 50% in 10s, open 5s |  | none |
| └ c | /c |  | 2s | 10s | 15s | 3 | adaptive, half-open at 50% in 10s, open at 3 in a row or 80% over 1s |  | none |
`
	if got := m.Markdown(); err != nil || !strings.HasSuffix(got, want) {
		t.Errorf("got %v\n%swant\n%s", err, got, want)
	}
}
