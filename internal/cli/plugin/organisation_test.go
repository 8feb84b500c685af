package plugin

import (
	"regexp"
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/internal/cli/plugin/plugintest"
)

var (
	everything = plugintest.Manifest("all", "allServices: {namespaces: [default, billing]}")
	production = plugintest.Defaults("org", "namespaceSelector: {matchLabels: {env: prod}}, defaults: {timeouts: {response: 3s}}")
	labelled   = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {env: prod}}}\n"
	services   = plugintest.Service("web", "{port: 80}, {name: redis, port: 6379}") + plugintest.Service("ledger, namespace: billing", "{name: http, port: 80}, {name: admin, port: 81}")
	ledger     = plugintest.Owner("ledger, namespace: billing", `retry: {maxAttempts: 2}, routes: [
  {name: quote, match: {path: "/accounts/{id}/quote", methods: [POST]}, idempotent: true, timeouts: {response: 1s}},
  {name: charge, match: {path: "/accounts/{id}/charge"}, idempotent: false},
  {name: gold, match: {headers: [{name: X-Tier, value: gold}], query: [{name: full}]}}]`)
	organisation = everything + production + labelled + services + ledger
)

func TestOfflineCommandsApplyEveryLayer(t *testing.T) {
	named := func(dependency string) string {
		return plugintest.Manifest("p", "dependencies: [{name: a, "+dependency+"}]")
	}
	const book = "service: {name: ledger, namespace: billing}, "
	for _, test := range []struct {
		command, input string
		code           int
		// printed are patterns, for output whose runs of blanks are reduced to one.
		printed []string
	}{
		{"lint --strict", organisation, ExitOK, []string{`^3 valid policies, 0 errors, 0 pieces of advice.\n$`}},
		{"lint --strict", ledger, ExitOK, []string{`^1 valid policy`}},
		{"lint --strict", everything + production, ExitOK, []string{`warning: Namespace default was not read`, `warning: no Service of namespace billing was read`}},
		{"lint --strict", named(`host: a.test, port: 80, routes: [{name: r, match: {pathPrefix: "/api/*"}}]`), ExitFindings, []string{`a prefix needs no \*`}},
		{"lint --strict", named(`host: a.test, port: 80, routes: [{name: r, match: {pathPrefix: "/api/{id}"}}]`), ExitFindings, []string{`write it as path`}},
		{"lint --strict", plugintest.Manifest("p", "defaults: {retry: {maxAttempts: 2}}"), ExitFindings, []string{`protects no call.*allServices: \{\}`}},
		{"matrix", plugintest.Manifest("p", "defaults: {retry: {maxAttempts: 2}}"), ExitOK, []string{`warning: policy default/p: the policy protects no call`}},
		{"matrix -o layers", named("host: a.test, port: 80, retry: {grpcCodes: [UNAVAILABLE]}"), ExitOK, []string{`default/p`}},

		{"matrix", organisation, ExitOK, []string{
			`web.80 web.default:80 Standard 2s 3s 15s 3 .* ResilienceDefaults org\n`, `web.6379 web.default:6379 \(TCP\)`,
			`└ quote POST /accounts/\{id\}/quote 2s 1s 15s 2, writes too none ServicePolicy billing/ledger\n`,
			`└ charge /accounts/\{id\}/charge 2s 3s 15s 2, never a sent write none ServicePolicy billing/ledger, ResilienceDefaults org\n`, `└ gold /\?full with X-Tier: gold`,
		}},
		{"matrix", everything + production + services, ExitOK, []string{`web.80 web.default:80 Standard 2s 10s`, `warning: Namespace default was not read`}},
		{"matrix -o markdown", organisation, ExitOK, []string{`\| Fallback \| Inherits \|`}},
		{"matrix -o mermaid", organisation, ExitOK, []string{`"ledger.billing.81 \(Standard\)"`}},
		{"matrix -o json", organisation, ExitOK, []string{`"discovered": true`, `"value": "3s",\n "from": "ResilienceDefaults org"`, `"inherits": \[\n "ServicePolicy billing/ledger"`}},
		{"matrix", named(book+"ports: [http, admin, 90]") + services, ExitOK, []string{`a ledger.billing:80,81,90 `}},
		{"matrix", named(book + "ports: [http]"), ExitOK, []string{`warning: Service billing/ledger was not read`}},
		{"matrix", ledger, ExitError, []string{`no object of kind ResiliencePolicy`}},

		{"render -o layers", organisation, ExitOK, []string{
			`ledger.billing.80 timeouts.response 3s ResilienceDefaults org\n retry.maxAttempts 2 ServicePolicy billing/ledger\n`,
			`idempotent true route quote of ServicePolicy billing/ledger\n timeouts.response 1s route quote of ServicePolicy billing/ledger\n`,
		}},
		{"render", organisation, ExitOK, []string{`"discovered": \[`, `"name": "ledger.billing.81"`, `"unrepeatable": true`}},
		{"render", named(book+"ports: [web]") + services, ExitOK, []string{`warning: .* has no TCP port named "web"`}},
		{"render", everything + plugintest.Owner("x", "retry: {maxBodySize: 1Gi}"), ExitError, []string{`ServicePolicy "x": spec.retry.maxBodySize`}},

		{"explain all ledger.billing/accounts/7/quote -X POST", organisation, ExitOK, []string{
			`from a pod of policy default/all`, `Dependency ledger.billing.80 \(ledger.billing:80\), from allServices`,
			`Route quote \(POST /accounts/\{id\}/quote\), from ServicePolicy billing/ledger`, `Retried even after`,
			`timeouts.response 1s route quote of ServicePolicy billing/ledger`, `retry.maxAttempts 2 ServicePolicy billing/ledger`,
		}},
		{"explain all web", organisation, ExitOK, []string{`timeouts.response 3s ResilienceDefaults org`}},
		{"explain all ledger.billing/?full=1 -H x-tier:gold", organisation, ExitOK, []string{`Route gold`}},
		{"explain all ledger.billing/?full=1", organisation, ExitOK, []string{`Route none`}},
		{"explain all web:81", organisation, ExitOK, []string{`No dependency matches`, `dependency web.80 has this host with port 80`}},
		{"explain p ledger.billing:81/accounts/7/charge -X POST", named(book+"ports: [http, admin], routes: [{name: mine, idempotent: true}]") + organisation, ExitOK,
			[]string{`Dependency a \(ledger.billing:80,81\)\n`, `Route mine`, `never sent, since ServicePolicy billing/ledger says idempotent: false`}},
		{"explain p web", named("host: a.test, port: 80") + organisation, ExitOK, []string{`Policy all\n`}},
		{"explain p tcp://10.4.0.9:7001", named("host: 10.4.0.0/24, ports: [7000, 7001], protocol: TCP"), ExitOK, []string{`Dependency a \(10.4.0.0/24:7000,7001\)`}},
		{"explain p tcp://10.4.0.9:1", named("host: 10.4.0.0/24, ports: [7000, 7001]"), ExitOK, []string{`port 7000 or 7001, and the call goes to port 1`}},
		{"explain p a.test", named("host: a.test, port: 80, routes: [{name: r, match: {headers: [{name: Host, value: a.test}]}}]"), ExitOK, []string{`Route r`}},
		{"explain p web", named("host: 1.2.3, port: 80"), ExitError, []string{`standard input: ResiliencePolicy "p": spec.dependencies\[0\].host`}},
		// The login fails before any dial, so the dependency was found though its Service is not known.
		{"queue list p --secrets-dir absent", named(book + `ports: [http], routes: [{name: r, fallback: {queue: {url: "nats://127.0.0.1:4222", credentialsSecret: login}}}]`), ExitError, []string{`^error: a: .*login`}},
		{"explain q web", organisation, ExitError, []string{`0 policies named "q"`}},
	} {
		var out strings.Builder
		code := Run(t.Context(), strings.Fields("kubectl-breakwater "+test.command+" -f -"), strings.NewReader(test.input), &out, &out)
		got := regexp.MustCompile(` +`).ReplaceAllString(out.String(), " ")
		for _, pattern := range test.printed {
			if code != test.code || !regexp.MustCompile(pattern).MatchString(got) {
				t.Errorf("%s: want exit code %d and %s, got %d and\n%.3000s", test.command, test.code, pattern, code, got)
			}
		}
	}
}

func TestAnAgentReadsTheDiscoveredDependenciesThatRenderPrints(t *testing.T) {
	if discovered := mustRun(t, organisation, "-f", "-").Policies[0].Discovered; len(discovered) != 4 || len(discovered[0].Routes) != 3 {
		t.Errorf("got %+v", discovered)
	}
}

func TestTheSamplesHaveNoErrors(t *testing.T) {
	var out strings.Builder
	if code := Run(t.Context(), []string{"kubectl-breakwater", "lint", "-f", "../../../config/samples"}, nil, &out, &out); code != ExitOK {
		t.Error(out.String())
	}
}
