package lint

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/internal/cli/plugin/plugintest"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/manifest"
)

// wantFindings compares the start of each finding, as "severity object field: message".
func wantFindings(t *testing.T, input string, want ...string) {
	t.Helper()
	set := &manifest.Set{Namespace: "shop"}
	faults, _ := errors.AsType[manifest.ObjectErrors](set.Read("policy.yaml", strings.NewReader(input)))
	var got []string
	objects := related.New("")
	objects.AddFiles(set)
	for _, f := range Check(set, faults, objects, time.Now()).Findings {
		got = append(got, fmt.Sprintf("%s %s %s: %s", f.Severity, strings.TrimPrefix(f.Object, "ResiliencePolicy "), f.Field, f.Message))
	}
	same := len(got) == len(want)
	for i := 0; same && i < len(got); i++ {
		same = strings.HasPrefix(got[i], want[i])
	}
	if !same {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestAdviceOnADependency(t *testing.T) {
	for rules, want := range map[string]string{
		"":                          "",
		"retry: {maxAttempts: 4}":   "",
		"timeouts: {response: 30s}": "",
		"timeouts: {response: 2s, total: 5s}, retry: {maxAttempts: 3}":                 "",
		"timeouts: {response: 2s, total: 4s}":                                          ": if attempts time out after 2s, only 2 of 3 can start within timeouts.total 4s",
		"timeouts: {response: 2s, total: 4s}, tier: BestEffort, fallback: {cache: {}}": "",
		"retry: {initialDelay: 8s}":                                                    ": the delays between attempts leave time for only 2 of 3",
		"timeouts: {total: 100ms}":                                                     ": the delays between attempts leave time for only 1 of 3",
		"protocol: TCP, timeouts: {response: 9s, total: 9s}":                           "",
		"timeouts: {total: 5s}, routes: [{name: a, timeouts: {response: 5s}}]":         ".routes[0]: if attempts time out after 5s, only 1 of 3",
		"routes: [{name: a, streaming: true, retry: {maxAttempts: 9}}]":                "",

		"retry: {methods: [GET, POST, PUT]}":                                 ".retry.methods: any POST or PUT may be sent twice",
		"retry: {methods: [GET, TRACE]}":                                     "",
		"retry: {methods: [POST], maxAttempts: 1}":                           "",
		"routes: [{name: a, idempotent: true}]":                              ".routes[0].idempotent: writes to any path",
		"routes: [{name: a, idempotent: true, match: {pathPrefix: /quote}}]": "",

		"fault: {percent: 5, status: 503, until: '2100-01-01T00:00:00Z'}":                         ".fault: this injects status 503 on 5% of attempts until 2100",
		"routes: [{name: a, fault: {percent: 5, delay: 1s, until: '2020-01-01t01:00:00+01:00'}}]": ".routes[0].fault: it ended at 2020-01-01T00:00:00Z",
		"circuitBreaker: {quorumPercent: 50}":                                                     ".circuitBreaker.quorumPercent: each pod decides alone",
		"circuitBreaker: {quorumPercent: 50, scope: Fleet}":                                       "",
		"routes: [{name: a, match: {methods: [POST]}, hedge: {delay: 1s}}]":                       ".routes[0].hedge: no request of this route",
		"routes: [{name: a, match: {methods: [POST, GET]}, hedge: {delay: 1s}}]":                  "",

		"bulkhead: {queue: {}}":                   ".bulkhead.queue: the bulkhead has no limit",
		"protocol: TCP, bulkhead: {queue: {}}":    ".bulkhead.queue: the bulkhead has no limit",
		"bulkhead: {queue: {size: 0}}":            "",
		"bulkhead: {queue: {}, maxConcurrent: 5}": "",
		"bulkhead: {queue: {}, adaptive: {}}":     "",

		"circuitBreaker: {disabled: true}, routes: [{name: a, circuitBreaker: {minimumCalls: 5}}]": ".routes[0].circuitBreaker: the route inherits disabled",
		"circuitBreaker: {disabled: true}, routes: [{name: a, circuitBreaker: {disabled: false}}]": "",
		"routes: [{name: a, circuitBreaker: {disabled: true}}]":                                    "",

		"tier: BestEffort": ".fallback: a BestEffort dependency with no fallback",
		"tier: BestEffort, routes: [{name: a, fallback: {static: {}}}]": "",

		"routes: [{name: a, match: {pathPrefix: /v1}}, {name: b, match: {pathPrefix: /v1/b, methods: [GET]}}]": `.routes[1].match: route "a" comes first`,
		"routes: [{name: a}, {name: b}]": `.routes[1].match: route "a" comes first`,
		"routes: [{name: a, match: {pathPrefix: /v1, methods: [GET]}}, {name: b, match: {pathPrefix: /v1}}]": "",
		"routes: [{name: a, match: {pathPrefix: /v1}}, {name: b, match: {pathPrefix: /v10}}, {name: c}]":     "",
	} {
		t.Run(rules, func(t *testing.T) {
			input := plugintest.Manifest("p", "dependencies: [{name: pay, service: {name: pay}, port: 80, "+rules+"}]")
			if want == "" {
				wantFindings(t, input)
			} else {
				wantFindings(t, input, `advice "p" spec.dependencies[0]`+want)
			}
		})
	}
}

func TestEveryErrorIsReportedWithItsPlace(t *testing.T) {
	wantFindings(t,
		plugintest.Manifest("typos", "dependencies: [{name: a, host: a.test, port: 80, retries: 1, timeout: 1s}]")+
			"---\n\tbroken\n"+
			plugintest.Manifest("schema", "dependencies: [{name: a, host: a.test, port: 0}]")+
			plugintest.Manifest("rendered", "dependencies: [{name: a, host: 1.2.3, port: 80, retry: {maxBodySize: 1Gi}}]"),
		`error "typos" : unknown field "spec.dependencies[0].retries"`,
		`error "typos" : unknown field "spec.dependencies[0].timeout"`,
		`error document 2 : error converting YAML to JSON: yaml: line 4: `,
		`error "schema" spec.dependencies[0].port: `,
		`error "rendered" spec.dependencies[0].host: `,
		`error "rendered" spec.dependencies[0].retry.maxBodySize: `)
}

func TestAServiceInTheInputMustHaveThePort(t *testing.T) {
	wantFindings(t, plugintest.Manifest("p", "dependencies: [{name: pay, service: {name: pay}, port: 8080}]")+
		"---\n{apiVersion: v1, kind: Service, metadata: {name: pay}, spec: {ports: [{port: 80, targetPort: 8080}]}}",
		`advice "p" : spec.dependencies[0].service: Service shop/pay has no TCP port 8080`)
}

func TestPoliciesConflictOnlyWhereTheyMustSharePods(t *testing.T) {
	policy := func(name, selector string) string {
		return strings.Replace(plugintest.Manifest(name, "dependencies: [{name: db, host: db.test, port: 1}]"), "selector: {}", "selector: {"+selector+"}", 1)
	}
	const web, api = "matchLabels: {app: web}", "matchLabels: {app: api}"
	wantFindings(t, policy("a", web)+policy("b", api))
	wantFindings(t, policy("a", web)+policy("a, namespace: other", web))
	wantFindings(t, policy("a", web)+policy("b", web), `advice "b" spec.dependencies[0]: policy "a" also has target db.test:1`)
	wantFindings(t, policy("a", "")+policy("b", web), `advice "a" spec.dependencies[0]: policy "b" also has`)
	wantFindings(t, policy("a", "")+policy("b", "")+strings.Replace(policy("c", web), "db.test", "c.test", 1), `advice "b" `)
}
