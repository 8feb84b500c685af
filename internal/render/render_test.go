package render_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/manifest"
	"github.com/breakwater-dev/breakwater/internal/render"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

const services = `
{apiVersion: v1, kind: Service, metadata: {name: pay}, spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1, "fd00::1"], ports: [{port: 80}, {port: 53, protocol: UDP}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: pay, namespace: billing}, spec: {clusterIP: 10.0.0.2, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: None}}
---
{apiVersion: v1, kind: Service, metadata: {name: out}, spec: {type: ExternalName, externalName: example.com}}
---
`

// read admits a policy in namespace "shop", beside the Services above.
func read(defaults, dependencies string) (*v1alpha1.ResiliencePolicy, render.Environment, error) {
	set := &manifest.Set{Namespace: "shop"}
	err := set.Read("test", strings.NewReader(services+`{apiVersion: breakwater.dev/v1alpha1, kind: ResiliencePolicy, metadata: {name: p},
  spec: {selector: {}, defaults: {`+defaults+`}, dependencies: [`+dependencies+`]}}`))
	if err != nil || len(set.Policies) == 0 {
		return nil, render.Environment{}, cmp.Or(err, errors.New("no policy"))
	}
	return set.Policies[0].ResiliencePolicy, render.Environment{Services: set.Services, Now: now}, nil
}

func mustRead(t *testing.T, defaults, dependencies string) (*v1alpha1.ResiliencePolicy, render.Environment) {
	t.Helper()
	policy, env, err := read(defaults, dependencies)
	if err != nil {
		t.Fatal(err)
	}
	return policy, env
}

func mustRender(t *testing.T, policy *v1alpha1.ResiliencePolicy, env render.Environment) render.Result {
	t.Helper()
	result, err := render.Policy(policy, env)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func withFields(fields string) string { return "{name: a, host: a.test, port: 80, " + fields + "}" }

func dependency(t *testing.T, defaults, fields string) agentconfig.Dependency {
	t.Helper()
	policy, env := mustRead(t, defaults, withFields(fields))
	return mustRender(t, policy, env).Policy.Dependencies[0]
}

// compact shows a value as its JSON without the quotes.
func compact[T any](value T) string {
	data, _ := agentconfig.Marshal(value)
	return strings.NewReplacer(`"`, "", ",", " ").Replace(string(data))
}

func expect[T any](t *testing.T, what string, got T, want string) {
	t.Helper()
	if text := compact(got); text != want {
		t.Errorf("%s\n got %s\nwant %s", what, text, want)
	}
}

func TestBuiltInValues(t *testing.T) {
	dep := dependency(t, "", "")
	expect(t, "rules", dep.Rules, "{timeouts:{connect:2s response:10s total:15s idle:5m0s} grpcTimeouts:{connect:2s} "+
		"retry:{maxAttempts:3 initialDelay:100ms maxDelay:5s multiplier:2 jitterPercent:50 statusCodes:[429 502 503 504] grpcCodes:[14] "+
		"methods:[GET HEAD OPTIONS] maxBodyBytes:1048576 budget:{percent:20 minPerSecond:10}}}")
	expect(t, "breaker", dep.Breaker, "{strategy:Adaptive failureRatePercent:50 minimumCalls:20 window:10s consecutiveFailures:20 slowCallRatePercent:80 openDuration:30s halfOpenProbes:3 successThreshold:3}")
	expect(t, "bulkhead", dep.Bulkhead, "{maxConcurrent:2147483647}")
}

func TestEveryWrittenRuleArrives(t *testing.T) {
	const rules = `retry: {maxAttempts: 4, initialDelay: 1ms, maxDelay: 2ms, multiplier: 1.5, jitterPercent: 0, statusCodes: [500], grpcCodes: [Canceled, Unauthenticated],
  methods: [PUT], idempotencyHeader: Key, maxBodySize: 2048, budget: {percent: 0, minPerSecond: 0}},
  circuitBreaker: {disabled: true, failureRatePercent: 1, minimumCalls: 2, window: 3s, consecutiveFailures: 4, slowCallDuration: 5s, slowCallRatePercent: 6,
  openDuration: 7s, maxOpenDuration: 8s, halfOpenProbes: 9, successThreshold: 10, failureStatusCodes: [], failureGrpcCodes: [DataLoss]},
  bulkhead: {maxConcurrent: 1, queue: {size: 2, timeout: 3s}}`
	for _, dep := range []agentconfig.Dependency{dependency(t, rules, ""), dependency(t, "", rules)} {
		expect(t, "retry", dep.Rules.Retry, "{maxAttempts:4 initialDelay:1ms maxDelay:2ms multiplier:1.5 jitterPercent:0 maxRetryAfter:2ms statusCodes:[500] grpcCodes:[1 16] "+
			"methods:[PUT] idempotencyHeader:Key maxBodyBytes:2048}")
		expect(t, "breaker", dep.Breaker, "{disabled:true failureRatePercent:1 minimumCalls:2 window:3s consecutiveFailures:4 consecutiveAlways:true slowCallDuration:5s "+
			"slowCallRatePercent:6 openDuration:7s maxOpenDuration:8s halfOpenProbes:9 successThreshold:10 failureStatusCodes:[] failureGrpcCodes:[15]}")
		expect(t, "bulkhead", dep.Bulkhead, "{maxConcurrent:1 queueSize:2 queueTimeout:3s}")
	}
}

func TestLayersMergeFieldByField(t *testing.T) {
	for _, c := range []struct{ name, defaults, fields, want string }{
		{"a tier beats defaults", "retry: {maxAttempts: 5, multiplier: 3}", "tier: BestEffort", "maxAttempts:1 initialDelay:100ms maxDelay:5s multiplier:3"},
		{"a dependency beats its tier", "", "tier: BestEffort, retry: {maxAttempts: 2}", "maxAttempts:2"},
		{"Critical opens sooner", "circuitBreaker: {failureRatePercent: 90}", "tier: Critical", "failureRatePercent:30"},
		{"a route beats its dependency", "", "retry: {maxAttempts: 2, multiplier: 4}, routes: [{name: r, retry: {maxAttempts: 6}}]", "maxAttempts:6 initialDelay:100ms maxDelay:5s multiplier:4"},
		{"an empty list replaces", "", "retry: {statusCodes: [], methods: []}", "jitterPercent:50 grpcCodes:[14] maxBodyBytes"},
		{"false replaces true", "circuitBreaker: {disabled: true}", "circuitBreaker: {disabled: false}", "circuitBreaker:{strategy:Adaptive failureRatePercent"},
		{"an empty queue has defaults", "", "bulkhead: {queue: {}}", "queueSize:20 queueTimeout:5s"},
		{"a queue merges", "bulkhead: {queue: {size: 7}}", "bulkhead: {queue: {timeout: 1s}}", "queueSize:7 queueTimeout:1s"},
		{"a queue can be turned off", "bulkhead: {queue: {}}", "bulkhead: {queue: {size: 0}}", "maxConcurrent:2147483647 queueTimeout"},
		{"a long first delay lifts the cap", "", "retry: {initialDelay: 8s}", "initialDelay:8s maxDelay:8s"},
		{"a low cap shortens the first delay", "", "retry: {maxDelay: 10ms}", "initialDelay:10ms maxDelay:10ms"},
		{"a low cap shortens the open time", "", "circuitBreaker: {maxOpenDuration: 5s}", "openDuration:5s maxOpenDuration:5s"},
		{"a route's cache merges", "", "fallback: {cache: {maxSize: 1Ki}}, routes: [{name: r, fallback: {cache: {maxStale: 1s}}}]", "cache:{maxStale:1s maxBytes:1024}"},
		{"a failover takes the port", "", "fallback: {failover: {host: B.test}}", "failover:{host:b.test port:80 resolve:Shared}"},
		{"TLS names files", "", "localPort: 9001, tls: {caSecret: c, clientCertSecret: d}",
			"tls:{caFile:/etc/breakwater/secrets/c/ca.crt certFile:/etc/breakwater/secrets/d/tls.crt keyFile:/etc/breakwater/secrets/d/tls.key}"},
	} {
		if got := compact(dependency(t, c.defaults, c.fields)); !strings.Contains(got, c.want) {
			t.Errorf("%s: no %q in %s", c.name, c.want, got)
		}
	}
}

func TestTimeoutsApplyOnlyWhereTheyDoNoHarm(t *testing.T) {
	for _, c := range []struct{ name, defaults, fields, http, grpc, connection string }{
		{"a profile reaches gRPC and spares bodies", "timeouts: {total: 9s}", "profile: Internal",
			"{connect:500ms response:1s total:3s idle:5m0s}", "{connect:500ms response:1s total:3s}", "{connect:500ms total:3s}"},
		{"written values reach bodies and streams", "timeouts: {idle: 1s}", "timeouts: {total: 5s}",
			"{connect:2s response:10s total:5s totalIncludesBodies:true idle:1s streamIdle:1s}", "{connect:2s total:5s totalIncludesBodies:true idle:1s streamIdle:1s}", "{connect:2s total:5s}"},
		{"a long response stretches the built-in total", "", "timeouts: {response: 1m}",
			"{connect:2s response:1m0s total:1m2s idle:5m0s}", "{connect:2s response:1m0s}", "{connect:2s total:1m2s}"},
		{"a long response stretches a profile's total", "", "profile: Internal, timeouts: {response: 5s}", "{connect:500ms response:5s total:5.5s idle:5m0s}", "", ""},
		{"a long connect stretches it too", "", "timeouts: {connect: 20s}", "{connect:20s response:10s total:30s idle:5m0s}", "", "{connect:20s total:30s}"},
		{"a written total never stretches", "timeouts: {total: 5s}", "timeouts: {response: 1m}", "{connect:2s response:1m0s total:5s totalIncludesBodies:true idle:5m0s}", "", ""},
		{"a long total lifts the built-in response", "", "timeouts: {total: 1m}", "{connect:2s total:1m0s totalIncludesBodies:true idle:5m0s}", "", ""},
		{"a long total keeps a profile's response", "", "profile: External, timeouts: {total: 1m}", "{connect:2s response:5s total:1m0s totalIncludesBodies:true idle:5m0s}", "", ""},
		{"a route's short total brings the response back", "", "timeouts: {total: 1m}, routes: [{name: r, timeouts: {total: 12s}}]",
			"{connect:2s response:10s total:12s totalIncludesBodies:true idle:5m0s}", "", ""},
		{"a stream escapes what it inherits", "", "timeouts: {total: 1s, response: 1s}, routes: [{name: r, streaming: true}]", "{connect:2s}", "{connect:2s}", ""},
		{"a stream obeys its own response and a written idle", "timeouts: {idle: 9s}", "routes: [{name: r, streaming: true, timeouts: {response: 1m}}]",
			"{connect:2s response:1m0s idle:9s streamIdle:9s}", "{connect:2s response:1m0s idle:9s streamIdle:9s}", ""},
		{"TCP ignores inherited query timeouts", "timeouts: {idle: 1s}", "protocol: TCP, profile: Database", "", "", "{connect:500ms total:2s}"},
		{"TCP obeys its own", "", "protocol: TCP, timeouts: {response: 3s, idle: 4s}", "", "", "{connect:2s response:3s total:15s streamIdle:4s}"},
		{"TLS that passes through does not", "", "timeouts: {response: 3s, idle: 4s}", "", "", "{connect:2s total:15s}"},
	} {
		dep := dependency(t, c.defaults, c.fields)
		rules := dep.Rules
		if len(dep.Routes) > 0 {
			rules = dep.Routes[0].Rules
		}
		for i, want := range []string{c.http, c.grpc, c.connection} {
			if want != "" {
				expect(t, c.name, []rule.Timeouts{rules.Timeouts, rules.GRPCTimeouts, dep.ConnectionTimeouts}[i], want)
			}
		}
	}
}

func TestOnlyARoutesOwnStaticAnswersWrites(t *testing.T) {
	dep := dependency(t, "", "fallback: {static: {body: a}}, routes: [{name: own, fallback: {static: {status: 202, bodyBase64: Yg==}}}, {name: inherits}]")
	expect(t, "dependency", dep.Rules.Fallback.Static, "{status:200 body:YQ==}")
	expect(t, "own", dep.Routes[0].Rules.Fallback.Static, "{status:202 body:Yg== anyMethod:true}")
	expect(t, "inherited", dep.Routes[1].Rules.Fallback.Static, "{status:200 body:YQ==}")
}

func TestTargets(t *testing.T) {
	for _, c := range []struct{ to, want, warning string }{
		{"service: {name: pay}, port: 80", "{host:pay.shop.svc.cluster.local port:80 aliases:[pay pay.shop pay.shop.svc] addresses:[10.0.0.1 fd00::1]}", ""},
		{"service: {name: pay, namespace: billing}, port: 80", "{host:pay.billing.svc.cluster.local port:80 aliases:[pay.billing pay.billing.svc] addresses:[10.0.0.2]}", ""},
		{"service: {name: db}, port: 5", "{host:db.shop.svc.cluster.local port:5 aliases:[db db.shop db.shop.svc *.db *.db.shop *.db.shop.svc *.db.shop.svc.cluster.local] resolve:Own}", ""},
		{"service: {name: out}, port: 5", "{host:out.shop.svc.cluster.local port:5 aliases:[out out.shop out.shop.svc] resolve:Shared}", ""},
		{"service: {name: gone}, port: 5", "{host:gone.shop.svc.cluster.local port:5 aliases:[gone gone.shop gone.shop.svc]}", "shop/gone does not exist"},
		{"service: {name: pay}, port: 53", "{host:pay.shop.svc.cluster.local port:53 aliases:[pay pay.shop pay.shop.svc] addresses:[10.0.0.1 fd00::1]}", "no TCP port 53"},
		{"host: API.Example.com., port: 5", "{host:api.example.com port:5 resolve:Shared}", ""},
		{`host: "*.example.com", port: 5`, "{host:*.example.com port:5}", ""},
		{"host: 127.0.0.1, port: 5", "{host:127.0.0.1 port:5 addresses:[127.0.0.1]}", ""},
		{`host: "FD00:0::2", port: 5`, "{host:fd00::2 port:5 addresses:[fd00::2]}", ""},
		{`host: "::ffff:10.0.0.9", port: 5`, "{host:10.0.0.9 port:5 addresses:[10.0.0.9]}", ""},
	} {
		policy, env := mustRead(t, "", "{name: a, "+c.to+"}")
		result := mustRender(t, policy, env)
		expect(t, c.to, result.Policy.Dependencies[0].Target, c.want)
		if got := fmt.Sprint(result.Warnings); (len(result.Warnings) == 0) != (c.warning == "") || !strings.Contains(got, c.warning) {
			t.Errorf("%s: warnings are %s, want %q", c.to, got, c.warning)
		}
	}
}

func TestRefusesWhatTheSchemaCannotSee(t *testing.T) {
	for dependencies, want := range map[string]string{
		"{name: a, service: {name: pay}, port: 80}, {name: b, service: {name: pay, namespace: shop}, port: 80}": `dependencies[1]: Invalid value: "pay.shop.svc.cluster.local:80": has the same target as dependency "a"`,
		"{name: a, service: {name: pay}, port: 80}, {name: b, host: pay.shop, port: 80}":                        "same target",
		"{name: a, host: 10.0.0.256, port: 80}":                                                                 "neither an IP address nor a DNS name",
		`{name: a, host: "1::2::3", port: 80}`:                                                                  "neither an IP address nor a DNS name",
		"{name: a, host: 0.0.0.0, port: 80}":                                                                    "not the address of a host",

		withFields("fallback: {failover: {host: a.test}}"):                            "failover: Invalid value",
		withFields("retry: {maxBodySize: 33Mi}"):                                      "from 0 to 32Mi",
		withFields("retry: {maxBodySize: -1}"):                                        "from 0 to 32Mi",
		withFields("retry: {maxBodySize: 5m}"):                                        "write M or Mi",
		withFields("routes: [{name: r, fallback: {cache: {maxSize: 0}}}]"):            "routes[0].fallback.cache.maxSize",
		withFields(`fallback: {static: {headers: {"a b": c}}}`):                       "not a header name",
		withFields(`fallback: {static: {headers: {content-length: "1"}}}`):            "set by the agent",
		withFields(`fallback: {static: {headers: {Breakwater-Degraded: none}}}`):      "set by the agent",
		withFields("fallback: {static: {body: " + strings.Repeat("é", 65<<10) + "}}"): "128 KiB",
	} {
		policy, env := mustRead(t, "", dependencies)
		if _, err := render.Policy(policy, env); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s: error is %v, want %q", dependencies, err, want)
		}
	}
}

func TestLimitsSpanDependencies(t *testing.T) {
	var routes []string
	for i := range 128 {
		routes = append(routes, fmt.Sprintf("{name: r%d}", i))
	}
	half := "port: 80, routes: [" + strings.Join(routes, ",") + "], fallback: {static: {body: " + strings.Repeat("x", 64<<10) + "}}"
	full := "{name: a, host: a, " + half + "}, {name: b, host: b, " + half + "}"
	policy, env := mustRead(t, "", full)
	mustRender(t, policy, env)

	policy, env = mustRead(t, "", full+", {name: c, host: c, port: 80, routes: [{name: r, fallback: {static: {bodyBase64: eA==}}}]}")
	_, err := render.Policy(policy, env)
	if text := fmt.Sprint(err); !strings.Contains(text, "256 routes, not 257") || !strings.Contains(text, "128 KiB of fallback.static bodies, not 131073") {
		t.Errorf("one route and one byte too many: %v", err)
	}
}

func TestOverrides(t *testing.T) {
	const later, earlier = " until 2030-01-01T15:00:00+02:00", " until 2030-01-01T11:00:00Z"
	for _, c := range []struct {
		annotations map[string]string
		want        string
		reasons     []string
	}{
		{map[string]string{"a": "open" + later}, "[{state:Open until:2030-01-01T13:00:00Z} null]", []string{"Overridden"}},
		{map[string]string{"a": "Closed" + later, "all": "Bypass" + later}, "[{state:Closed until:2030-01-01T13:00:00Z} {state:Bypass until:2030-01-01T13:00:00Z}]", []string{"Overridden", "Overridden"}},
		{map[string]string{"a": "Closed" + earlier, "all": "Open" + later}, "[{state:Open until:2030-01-01T13:00:00Z} {state:Open until:2030-01-01T13:00:00Z}]", []string{"Overridden"}},
		{map[string]string{"a": "Open", "all": "Shut" + later, "b": "Open until noon", "typo": "Open" + later}, "[null null]", slices.Repeat([]string{"InvalidOverride"}, 4)},
	} {
		policy, env := mustRead(t, "", "{name: a, host: a, port: 1}, {name: b, host: b, port: 1}")
		policy.Annotations = map[string]string{"unrelated": "Open" + later}
		plain := mustRender(t, policy, env).Policy
		for name, value := range c.annotations {
			policy.Annotations[v1alpha1.OverridePrefix+name] = value
		}
		result := mustRender(t, policy, env)
		deps := result.Policy.Dependencies
		expect(t, fmt.Sprint(c.annotations), []*agentconfig.Override{deps[0].Override, deps[1].Override}, c.want)
		if !slices.EqualFunc(result.Warnings, c.reasons, func(w render.Warning, reason string) bool { return w.Reason == reason }) {
			t.Errorf("%v: warnings are %v, want %v", c.annotations, result.Warnings, c.reasons)
		}
		if reissued, err := render.Reissue(plain, policy, render.Environment{Now: now}); err != nil || !reflect.DeepEqual(reissued, result) || plain.Dependencies[0].Override != nil {
			t.Errorf("%v: reissuing differs from rendering, or changed its argument (error %v)", c.annotations, err)
		}
	}
}

func TestRevisionFollowsContentAlone(t *testing.T) {
	policy, env := mustRead(t, "", "{name: a, service: {name: pay}, port: 80}")
	first := mustRender(t, policy, env).Policy.Revision
	env.Now, policy.ResourceVersion = now.Add(time.Hour), "2"
	if mustRender(t, policy, env).Policy.Revision != first {
		t.Error("the revision changed with nothing else")
	}
	env.Services[render.ServiceNames(policy)[0]].Spec.ClusterIPs = []string{netip.IPv6Loopback().String()}
	if mustRender(t, policy, env).Policy.Revision == first {
		t.Error("the revision missed a new ClusterIP")
	}
}

func TestWhatAPolicyNeeds(t *testing.T) {
	policy, _ := mustRead(t, "", `{name: a, service: {name: pay}, port: 80, localPort: 9001, tls: {clientCertSecret: me}, fallback: {cache: {}},
  routes: [{name: r, fallback: {cache: {maxSize: 9Mi}, failover: {service: {name: pay, namespace: billing}}}}]},
  {name: b, service: {name: pay}, port: 81, retry: {maxAttempts: 2}, timeouts: {connect: 1s}}`)
	expect(t, "services", render.ServiceNames(policy), "[{Namespace:shop Name:pay} {Namespace:billing Name:pay}]")
	expect(t, "secrets", render.SecretFiles(policy), "[{Secret:me Key:tls.crt} {Secret:me Key:tls.key}]")
	expect(t, "cache", render.CacheBytes(policy)>>20, "9")
	deps := policy.Spec.Dependencies
	expect(t, "request rules", []bool{render.NeedsRequests(policy, &deps[0]), render.NeedsRequests(policy, &deps[1])}, "[true false]")
}

func TestLongNamesGetDistinctConfigMaps(t *testing.T) {
	long := strings.Repeat("a", 199) + "." + strings.Repeat("b", 52)
	one, two := render.ConfigMapName(long+"1"), render.ConfigMapName(long+"2")
	if one == two || len(one+".json") > 253 || strings.Contains(one, ".-") {
		t.Errorf("names are %s and %s", one, two)
	}
}

// FuzzPolicy holds that agents accept whatever is admitted and renders.
func FuzzPolicy(f *testing.F) {
	f.Add("timeouts: {connect: 2562047h, response: 2562047h}", "a.test", "Open until 9999-12-31T23:59:59-23:00")
	f.Add("fallback: {static: {body: a}, cache: {}}, routes: [{name: r, streaming: true}]", "::1", "Bypass until 2031-01-01T00:00:00Z")
	f.Fuzz(func(t *testing.T, fields, host, override string) {
		policy, env, err := read("", fmt.Sprintf("{name: a, host: %q, port: 80, %s}", host, fields))
		if err != nil {
			return
		}
		policy.Annotations = map[string]string{v1alpha1.OverridePrefix + "a": override}
		result, err := render.Policy(policy, env)
		if err != nil {
			if !strings.Contains(err.Error(), "spec.") {
				t.Fatalf("the error names no field: %v", err)
			}
			return
		}
		data, err := agentconfig.NewDocument(result.Policy).Encode()
		if err != nil {
			t.Fatal(err)
		}
		if doc, err := agentconfig.Decode(bytes.NewReader(data)); err != nil || compact(doc.Policies[0]) != compact(result.Policy) {
			t.Fatalf("%s does not survive decoding (error %v)", data, err)
		}
	})
}
