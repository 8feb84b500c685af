package render_test

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/render"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

func decoded[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

// withOwner gives shop/pay a ServicePolicy.
func withOwner(t *testing.T, env *render.Environment, spec string) *v1alpha1.ServicePolicy {
	t.Helper()
	owner := decoded[v1alpha1.ServicePolicy](t, "{metadata: {name: pay, namespace: shop}, spec: {"+spec+"}}")
	env.ServicePolicy = func(name types.NamespacedName) *v1alpha1.ServicePolicy {
		if name.String() == "shop/pay" {
			return owner
		}
		return nil
	}
	return owner
}

func addDefaults(t *testing.T, env *render.Environment, name, spec string) {
	t.Helper()
	env.Defaults = append(env.Defaults, *decoded[v1alpha1.ResilienceDefaults](t, "{metadata: {name: "+name+"}, spec: {"+spec+"}}"))
}

func wantWarning(t *testing.T, result render.Result, reason, text string) {
	t.Helper()
	if !slices.ContainsFunc(result.Warnings, func(w render.Warning) bool { return w.Reason == reason && strings.Contains(w.Message, text) }) {
		t.Errorf("no %s warning holds %q: %v", reason, text, result.Warnings)
	}
}

func TestEachLayerOverridesThoseBelowIt(t *testing.T) {
	connect := func(seconds int) string { return fmt.Sprintf("timeouts: {connect: %ds}", seconds) }
	policy, env := mustRead(t, connect(5), "{name: a, service: {name: pay}, port: 80, profile: Internal, "+connect(7)+", routes: [{name: r, "+connect(8)+"}]}")
	env.NamespaceLabels = labels.Set{"env": "prod"}
	addDefaults(t, &env, "prod", "namespaceSelector: {matchLabels: {env: prod}}, defaults: {"+connect(4)+"}")
	addDefaults(t, &env, "dev", "namespaceSelector: {matchLabels: {env: dev}}, defaults: {"+connect(99)+"}")
	addDefaults(t, &env, "all", "defaults: {"+connect(3)+", retry: {maxAttempts: 2}}")
	withOwner(t, &env, connect(6))

	dep := &policy.Spec.Dependencies[0]
	layers := render.Layers(policy, dep, &dep.Routes[0], env)
	var got []string
	for _, layer := range layers {
		rules := layer.Result.Rules
		if len(layer.Result.Routes) > 0 {
			rules = layer.Result.Routes[0].Rules
		}
		got = append(got, fmt.Sprint(layer.Name, " ", rules.Timeouts.Connect))
	}
	want := []string{
		"built-in 2s", "ResilienceDefaults all 3s", "ResilienceDefaults prod 4s", "defaults 5s", "ServicePolicy shop/pay 6s",
		"profile Internal 500ms", "dependency 7s", "route r 8s",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	rendered := mustRender(t, policy, env).Policy.Dependencies[0]
	if rendered.Rules.Retry.MaxAttempts != 2 || !reflect.DeepEqual(rendered, layers[len(layers)-1].Result) {
		t.Errorf("rendered %s", compact(rendered))
	}
}

func TestAnOrganisationsTimeoutsActAsBuiltInOnesDo(t *testing.T) {
	policy, env := mustRead(t, "", withFields("routes: [{name: watch, streaming: true}]"))
	addDefaults(t, &env, "org", "defaults: {timeouts: {response: 30s, idle: 1m}}")
	dep := mustRender(t, policy, env).Policy.Dependencies[0]
	if got := dep.Rules.Timeouts; got.Response != 30*time.Second || got.Total < got.Response || got.TotalIncludesBodies || got.Idle != time.Minute || got.StreamIdle != 0 {
		t.Errorf("requests have %+v", got)
	}
	if connectOnly := (rule.Timeouts{Connect: rule.DefaultConnectTimeout}); dep.Rules.GRPCTimeouts != connectOnly || dep.Routes[0].Rules.Timeouts != connectOnly {
		t.Errorf("gRPC has %+v, and a stream %+v", dep.Rules.GRPCTimeouts, dep.Routes[0].Rules.Timeouts)
	}
}

func TestAnOwnersRoutesFollowTheCallersHoweverTheServiceIsNamed(t *testing.T) {
	for _, target := range []string{"service: {name: pay}", "host: pay.shop.svc", "host: Pay.shop.svc.cluster.local."} {
		policy, env := mustRead(t, "", "{name: a, "+target+", port: 80, routes: [{name: charge, idempotent: true}]}")
		withOwner(t, &env, "routes: [{name: quote, idempotent: true}, {name: charge, idempotent: false}, {name: other}]")
		var got []string
		for _, route := range mustRender(t, policy, env).Policy.Dependencies[0].Routes {
			got = append(got, fmt.Sprint(route.Name, " ", route.Owners, route.Idempotent, route.Unrepeatable))
		}
		if want := []string{"charge false true false", "quote true true false", "owner.charge true false true", "other true false false"}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q", target, got)
		}
	}
}

func TestAnotherTeamsMistakeStallsOnlyItsOwnObject(t *testing.T) {
	policy, env := mustRead(t, "", "{name: a, service: {name: pay}, port: 80}")
	owner := withOwner(t, &env, "retry: {maxBodySize: 9Gi, maxAttempts: 2}, routes: [{name: charge, idempotent: false, retry: {maxBodySize: 1m}}]")
	addDefaults(t, &env, "org", "defaults: {retry: {maxBodySize: 9Gi}}")
	addDefaults(t, &env, "unselective", "namespaceSelector: {matchExpressions: [{key: a, operator: In}]}, defaults: {bulkhead: {maxConcurrent: 1}}")

	dep := mustRender(t, policy, env).Policy.Dependencies[0]
	if dep.Rules.Retry.MaxAttempts != 2 || !dep.Routes[0].Unrepeatable || dep.Bulkhead.MaxConcurrent == 1 {
		t.Errorf("rendered %s", compact(dep))
	}
	_, ownerErr := render.CheckServicePolicy(owner, now)
	for field, err := range map[string]error{
		"spec.retry.maxBodySize":           ownerErr,
		"spec.routes[0].retry.maxBodySize": ownerErr,
		"spec.defaults.retry.maxBodySize":  render.CheckDefaults(&env.Defaults[0]),
		"spec.namespaceSelector":           render.CheckDefaults(&env.Defaults[1]),
	} {
		if err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("%s is not named in %v", field, err)
		}
	}
}

func TestAnOwnersOverrideHoldsUnlessTheCallerHasOne(t *testing.T) {
	const until = " until 2030-01-01T13:00:00Z"
	policy, env := mustRead(t, "", "{name: a, service: {name: pay}, port: 80}, {name: b, host: b.test, port: 80}")
	plain := mustRender(t, policy, env).Policy
	owner := withOwner(t, &env, "routes: [{name: charge}]")
	owner.Annotations = map[string]string{v1alpha1.OverridePrefix + "all": "Open" + until, v1alpha1.OverridePrefix + "charge": "Closed" + until}

	result := mustRender(t, policy, env)
	deps := result.Policy.Dependencies
	if deps[0].Override.State != agentconfig.OverrideOpen || deps[0].Routes[0].Override.State != agentconfig.OverrideClosed || deps[1].Override != nil {
		t.Errorf("rendered %s", compact(deps))
	}
	wantWarning(t, result, v1alpha1.ReasonOverridden, "ServicePolicy shop/pay forces Open")
	if reissued, err := render.Reissue(plain, policy, env); err != nil || reissued.Policy.Dependencies[0].Override == nil {
		t.Errorf("a policy whose spec is invalid does not get it: %v", err)
	}

	policy.Annotations = map[string]string{v1alpha1.OverridePrefix + "a": "Bypass" + until}
	if dep := mustRender(t, policy, env).Policy.Dependencies[0]; dep.Override.State != agentconfig.OverrideBypass || dep.Routes[0].Override != nil {
		t.Errorf("with the caller's own, rendered %s", compact(dep))
	}
}

func addService(t *testing.T, env render.Environment, namespace, name, labelled, ports string) *corev1.Service {
	t.Helper()
	service := decoded[corev1.Service](t, fmt.Sprintf("{metadata: {name: %s, namespace: %s, labels: {%s}}, spec: {ports: [%s]}}", name, namespace, labelled, ports))
	env.Services[types.NamespacedName{Namespace: namespace, Name: name}] = service
	return service
}

func TestAllServicesTakesEveryTCPPortThatIsNotNamedOrExempt(t *testing.T) {
	policy, env := mustRead(t, "", "{name: named, host: web, port: 81}, {name: byAddress, host: 10.0.0.2, port: 80}")
	addService(t, env, "shop", "web", "tier: a", "{port: 80}, {port: 81}, {port: 82, name: redis-cache}, {port: 83, name: mysql, appProtocol: kubernetes.io/h2c}")
	addService(t, env, "shop", "operator", "tier: a", "{port: 443}")
	addService(t, env, "billing", "ledger", "tier: a", "{port: 80, appProtocol: PostgreSQL}")
	addService(t, env, "default", "kubernetes", "", "{port: 443}")
	addService(t, env, "kube-system", "coredns", "k8s-app: kube-dns", "{port: 53}, {port: 9153}")
	env.OperatorService = types.NamespacedName{Namespace: "shop", Name: "operator"}

	for written, want := range map[string]string{
		"{}": "pay.80 web.80 web.82/TCP web.83",
		"{namespaces: [billing, default, kube-system]}":                     "ledger.billing.80/TCP",
		"{namespaces: [shop, billing], selector: {matchLabels: {tier: a}}}": "ledger.billing.80/TCP web.80 web.82/TCP web.83",
	} {
		policy.Spec.AllServices = decoded[v1alpha1.AllServices](t, written)
		result := mustRender(t, policy, env)
		var got []string
		for _, dep := range result.Policy.Discovered {
			got = append(got, dep.Name+map[bool]string{true: "/TCP"}[dep.TCP])
		}
		if strings.Join(got, " ") != want || len(result.Warnings) > 0 || len(render.Discovered(policy, env)) != len(got) {
			t.Errorf("%s: got %q and %v", written, got, result.Warnings)
		}
	}
}

func TestAllServicesKeepsTheOldestAtItsLimit(t *testing.T) {
	policy, env := mustRead(t, "", "")
	policy.Spec.AllServices = &v1alpha1.AllServices{Namespaces: []v1alpha1.NamespaceName{"many"}}
	for i := range render.MaxServices + 1 {
		addService(t, env, "many", fmt.Sprint("s", i), "", "{port: 80}").CreationTimestamp.Time = now.Add(-time.Duration(i) * time.Second)
	}
	result := mustRender(t, policy, env)
	wantWarning(t, result, v1alpha1.ReasonTooManyServices, "oldest 1000 of 1001")
	if got := result.Policy.Discovered; len(got) != render.MaxServices || got[len(got)-1].Name != "s1.many.80" {
		t.Errorf("got %d, of which the last is %s", len(got), got[len(got)-1].Name)
	}
}

func TestPortsAndRanges(t *testing.T) {
	policy, env := mustRead(t, "", `{name: a, service: {name: web}, ports: [http, 81, "81", later]}, {name: b, host: 10.4.0.9/24, ports: [1, 2]}, {name: c, service: {name: absent}, ports: [http]}`)
	addService(t, env, "shop", "web", "", "{port: 80, name: http}, {port: 81}")
	result := mustRender(t, policy, env)
	deps := result.Policy.Dependencies
	if len(deps) != 2 || !slices.Equal(deps[0].Target.Ports(), []uint16{80, 81}) || deps[1].Target.Range != netip.MustParsePrefix("10.4.0.0/24") {
		t.Errorf("rendered %s", compact(deps))
	}
	wantWarning(t, result, v1alpha1.ReasonServiceMissing, `no TCP port named "later"`)
	wantWarning(t, result, v1alpha1.ReasonServiceMissing, "shop/absent")

	for dependencies, want := range map[string]string{
		"{name: a, host: a.test, ports: [http]}":                                     "only a Service's ports have names",
		"{name: a, host: a.test, ports: [70000]}":                                    "from 1 to 65535",
		"{name: a, host: a.test, ports: [0]}":                                        "from 1 to 65535",
		"{name: a, host: a.test, ports: [1, 2]}, {name: b, host: a.test, port: 2}":   "has the same target",
		"{name: a, host: 10.0.0.0/33, port: 1}":                                      "is not a range",
		"{name: a, host: 10.0.0.0/8, port: 1, localPort: 9000}":                      "no one address",
		"{name: a, host: a.test, port: 1, fallback: {failover: {host: 10.0.0.0/8}}}": "no one address",
	} {
		policy, env, err := read("", dependencies)
		if err == nil {
			_, err = render.Policy(policy, env)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", dependencies, err)
		}
	}
}

func TestWhatWouldDoNothingIsToldItsCure(t *testing.T) {
	for match, cure := range map[string]string{
		`pathPrefix: "/api/*"`:    "a prefix needs no *",
		`pathPrefix: "/api/{id}"`: "write it as path",
		`path: "/api/*"`:          "pathPrefix matches all below",
		`path: "/api/{id}.json"`:  "only for a whole segment",
	} {
		policy, env := mustRead(t, "", withFields("routes: [{name: r, match: {"+match+"}}]"))
		wantWarning(t, mustRender(t, policy, env), v1alpha1.ReasonRulesInactive, cure)
	}
	policy, env := mustRead(t, "timeouts: {response: 1s}", "")
	wantWarning(t, mustRender(t, policy, env), v1alpha1.ReasonNoDependencies, "allServices")
}

func TestGRPCsOwnSpellingOfCodesIsTaken(t *testing.T) {
	got := dependency(t, "", "retry: {grpcCodes: [CANCELLED, DEADLINE_EXCEEDED, Unavailable]}").Rules.Retry.GRPCCodes
	if !slices.Equal(got, []int{1, 4, 14}) {
		t.Errorf("got %v", got)
	}
}

func TestAPodsPoliciesComeBeforeItsNamespacesAgentSettings(t *testing.T) {
	policy := decoded[v1alpha1.ResiliencePolicy](t, "{spec: {agent: {restartWorkloads: false}}}")
	org := decoded[v1alpha1.ResilienceDefaults](t, "{spec: {agent: {restartWorkloads: true, capture: Proxy}}}")
	got := render.AgentSettings([]*v1alpha1.ResiliencePolicy{policy}, []*v1alpha1.ResilienceDefaults{org})
	if *got.RestartWorkloads || got.Capture != v1alpha1.CaptureProxy || render.AgentSettings(nil, nil).Capture != v1alpha1.CaptureTransparent {
		t.Errorf("got %s", compact(got))
	}
}
