package operator_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/manifest"
	"github.com/breakwater-dev/breakwater/internal/operator"
	"github.com/breakwater-dev/breakwater/internal/render"
	"github.com/breakwater-dev/breakwater/test/controlplane"
)

func withDependencies(list string) string { return "{selector: {}, dependencies: [" + list + "]}" }

func withFields(fields string) string {
	return withDependencies("{name: a, host: a.test, port: 80, " + fields + "}")
}

// repeated fills in %[1]d with each number below count.
func repeated(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func staticOf(bytes int) string {
	return "fallback: {static: {body: " + strings.Repeat("x", bytes) + "}}"
}

// admitBoth returns the verdicts of the API server and of the plugin's reader.
func admitBoth(spec string) (server, offline error) {
	object := policyObject("candidate", spec)
	offline = (&manifest.Set{}).Read("policy.json", bytes.NewReader(must(object.MarshalJSON())))
	return api.Create(ctx, object, client.DryRunAll, client.FieldValidation("Strict")), offline
}

var _ = Describe("Admission", func() {
	DescribeTable("refuses nonsense by its field, in the cluster and offline alike",
		func(spec, message string) {
			server, offline := admitBoth(spec)
			Expect(server).To(MatchError(MatchRegexp(message)))
			Expect(offline).To(MatchError(MatchRegexp(message)))
		},
		Entry("no selector", `{dependencies: []}`, `spec.selector: Required`),
		Entry("an unknown field", withFields(`retries: 3`), `unknown field "spec.dependencies\[0\].retries"`),
		Entry("a duration with no unit", withFields(`timeouts: {total: "5"}`), `timeouts.total.*positive duration`),
		Entry("a number for a duration", withFields(`timeouts: {total: 5}`), `timeouts.total.*(must be of type string|write 5ms or 5s)`),
		Entry("a zero duration", withFields(`retry: {initialDelay: 0s}`), `retry.initialDelay.*positive duration`),
		Entry("a negative duration", `{selector: {}, defaults: {circuitBreaker: {window: -1s}}}`, `circuitBreaker.window.*positive duration`),
		Entry("an endless duration", withFields(`timeouts: {idle: 99999999999h}`), `timeouts.idle.*positive duration`),
		Entry("delays in the wrong order", withFields(`retry: {initialDelay: 2s, maxDelay: 1s}`), `retry.maxDelay.*shorter than initialDelay`),
		Entry("open times in the wrong order", withFields(`circuitBreaker: {openDuration: 1m, maxOpenDuration: 1s}`), `maxOpenDuration.*shorter than openDuration`),
		Entry("an unknown strategy", withFields(`circuitBreaker: {strategy: adaptive}`), `circuitBreaker.strategy: Unsupported.*"Adaptive", "Classic"`),
		Entry("an Adaptive open time", withFields(`circuitBreaker: {strategy: Adaptive, openDuration: 1s}`), `circuitBreaker.strategy.*need strategy Classic`),
		Entry("an Adaptive longest open time", `{selector: {}, defaults: {circuitBreaker: {strategy: Adaptive, maxOpenDuration: 1s}}}`, `defaults.circuitBreaker.strategy.*need strategy Classic`),
		Entry("Adaptive probes", withFields(`circuitBreaker: {strategy: Adaptive, halfOpenProbes: 1}`), `circuitBreaker.strategy.*need strategy Classic`),
		Entry("an Adaptive threshold on a route", withFields(`routes: [{name: r, circuitBreaker: {strategy: Adaptive, successThreshold: 1}}]`), `routes\[0\].circuitBreaker.strategy.*need strategy Classic`),
		Entry("an Adaptive fleet", withFields(`circuitBreaker: {strategy: Adaptive, scope: Fleet}`), `circuitBreaker.scope.*Fleet needs strategy Classic`),
		Entry("a route's open times in the wrong order", withFields(`routes: [{name: r, circuitBreaker: {openDuration: 1m, maxOpenDuration: 1s}}]`), `routes\[0\].circuitBreaker.maxOpenDuration`),
		Entry("a scope on a route", withFields(`routes: [{name: r, circuitBreaker: {scope: Fleet}}]`), `unknown field.*circuitBreaker.scope`),
		Entry("no attempts", withFields(`retry: {maxAttempts: 0}`), `retry.maxAttempts`),
		Entry("a shrinking backoff", withFields(`retry: {multiplier: 0.5}`), `retry.multiplier`),
		Entry("a size that Kubernetes' own pattern lets through", withFields(`retry: {maxBodySize: "1e1.5"}`), `retry.maxBodySize`),
		Entry("a lower-case method", withFields(`retry: {methods: [get]}`), `retry.methods\[0\]`),
		Entry("an unknown gRPC code", withFields(`retry: {grpcCodes: [Down]}`), `retry.grpcCodes\[0\]`),
		Entry("no target", withDependencies(`{name: a, port: 80}`), `dependencies\[0\].*exactly one of service and host`),
		Entry("two targets", withFields(`service: {name: a}`), `dependencies\[0\].*exactly one of service and host`),
		Entry("a URL for a host", withDependencies(`{name: a, host: "https://a.test", port: 80}`), `dependencies\[0\].host`),
		Entry("no port", withDependencies(`{name: a, host: a}`), `dependencies\[0\].*exactly one of port and ports`),
		Entry("port and ports", withFields(`ports: [81]`), `dependencies\[0\].*exactly one of port and ports`),
		Entry("an empty list of ports", withDependencies(`{name: a, host: a, ports: []}`), `ports.*at least 1`),
		Entry("port zero in a list", withDependencies(`{name: a, host: a, ports: [80, 0]}`), `ports\[1\].*from 1 to 65535`),
		Entry("a port that the operator could not even decode", withDependencies(`{name: a, host: a, ports: [99999999999]}`), `ports\[0\].*from 1 to 65535`),
		Entry("65 ports", withDependencies(`{name: a, host: a, ports: [`+repeated(65, `1%02d`)+`]}`), `ports: Too many`),
		Entry("a localPort for several ports", withDependencies(`{name: a, host: a, ports: [80, 81], localPort: 9001}`), `localPort.*one port`),
		Entry("endpoints of several ports", withDependencies(`{name: a, service: {name: a}, ports: [80, 81], loadBalancing: Endpoints}`), `loadBalancing.*one port`),
		Entry("a range with no length", withDependencies(`{name: a, host: 10.4.0.0/, port: 80}`), `dependencies\[0\].host`),
		Entry("a range of a name", withDependencies(`{name: a, host: pay.test/24, port: 80}`), `dependencies\[0\].host`),
		Entry("a path and a prefix", withFields(`routes: [{name: r, match: {path: /a, pathPrefix: /a}}]`), `match.*one of path and pathPrefix`),
		Entry("a path with no slash", withFields(`routes: [{name: r, match: {path: a}}]`), `match.path`),
		Entry("a query in a path", withFields(`routes: [{name: r, match: {path: "/a?b=c"}}]`), `match.path`),
		Entry("a header with no name", withFields(`routes: [{name: r, match: {headers: [{value: a}]}}]`), `headers\[0\].name: Required`),
		Entry("all Services of no possible namespace", `{selector: {}, allServices: {namespaces: ["*"]}}`, `allServices.namespaces\[0\]`),
		Entry("the reserved name", withDependencies(`{name: all, host: a, port: 80}`), `name.*reserved`),
		Entry("a repeated name", withDependencies(`{name: a, host: a, port: 80}, {name: a, host: b, port: 80}`), `dependencies\[1\]: Duplicate`),
		Entry("a repeated host", withDependencies(`{name: a, host: a, port: 80}, {name: b, host: a, port: 80}`), `same target`),
		Entry("a repeated Service", withDependencies(repeated(2, `{name: d%d, service: {name: a, namespace: b}, port: 80}`)), `same target`),
		Entry("a repeated localPort", withDependencies(repeated(2, `{name: d%[1]d, host: h%[1]d, port: 80, localPort: 9001}`)), `same localPort`),
		Entry("the agent's own port", withFields(`localPort: 14302`), `localPort.*agent's own`),
		Entry("a localPort for a wildcard", withDependencies(`{name: a, host: "*.a.test", port: 80, localPort: 9001}`), `localPort.*wildcard`),
		Entry("TLS with no localPort", withFields(`tls: {}`), `tls.*needs localPort`),
		Entry("routes on TCP", withFields(`protocol: TCP, routes: [{name: r}]`), `routes.*need protocol HTTP`),
		Entry("statuses on TCP", withFields(`protocol: TCP, retry: {statusCodes: [503]}`), `retry.*need protocol HTTP`),
		Entry("failure statuses on TCP", withFields(`protocol: TCP, circuitBreaker: {failureStatusCodes: [503]}`), `circuitBreaker.*need protocol HTTP`),
		Entry("a cache on TCP", withFields(`protocol: TCP, fallback: {cache: {}}`), `fallback.*need protocol HTTP`),
		Entry("a Critical cache", withFields(`tier: Critical, fallback: {cache: {}}`), `fallback.*Critical`),
		Entry("a Critical route's static answer", withFields(`tier: Critical, routes: [{name: r, fallback: {static: {}}}]`), `routes.*Critical`),
		Entry("a total on a stream", withFields(`routes: [{name: r, streaming: true, timeouts: {total: 1s}}]`), `timeouts.total.*streaming`),
		Entry("a budget on a route", withFields(`routes: [{name: r, retry: {budget: {}}}]`), `unknown field.*retry.budget`),
		Entry("a failover to nowhere", withFields(`fallback: {failover: {port: 81}}`), `failover.*exactly one`),
		Entry("two bodies", withFields(`fallback: {static: {body: a, bodyBase64: YQ==}}`), `static.*at most one`),
		Entry("a body on 204", withFields(`fallback: {static: {status: 204, body: a}}`), `static.status.*no body`),
		Entry("a line break in a header", withFields(`fallback: {static: {headers: {A: "b\r\nC: d"}}}`), `static.headers`),
		Entry("a hedge with no time", withFields(`hedge: {}`), `hedge.*exactly one of delay, percentile`),
		Entry("a hedge with two", withFields(`hedge: {delay: 1s, percentile: 95}`), `hedge.*exactly one of delay, percentile`),
		Entry("a percentile as a fraction", withFields(`hedge: {percentile: 0.95}`), `hedge.percentile`),
		Entry("a hedged stream", withFields(`routes: [{name: r, streaming: true, hedge: {delay: 1s}}]`), `hedge.*never hedged`),
		Entry("a hedge on TCP", withFields(`protocol: TCP, hedge: {delay: 1s}`), `hedge.*needs protocol HTTP`),
		Entry("a rate of zero", withFields(`rateLimit: {perSecond: 0}`), `rateLimit.perSecond`),
		Entry("a burst with no rate", withFields(`rateLimit: {burst: 5}`), `rateLimit.perSecond: Required`),
		Entry("a floor above the limit", withFields(`bulkhead: {maxConcurrent: 5, adaptive: {minConcurrent: 6}}`), `minConcurrent.*above maxConcurrent`),
		Entry("an adaptive limit on TCP", withFields(`protocol: TCP, bulkhead: {adaptive: {}}`), `bulkhead.*needs protocol HTTP`),
		Entry("a fault with no end", withFields(`fault: {percent: 5, status: 503}`), `fault.until: Required`),
		Entry("a fault that ends on no day", withFields(`fault: {percent: 5, status: 503, until: tomorrow}`), `fault.until.*date-time`),
		Entry("a fault that does nothing", withFields(`fault: {percent: 5, until: "2030-01-02T15:04:05Z"}`), `fault.*exactly one of status and delay`),
		Entry("a made-up success", withFields(`fault: {percent: 5, status: 200, until: "2030-01-02T15:04:05Z"}`), `fault.status`),
		Entry("a status on TCP", withFields(`protocol: TCP, fault: {percent: 5, status: 503, until: "2030-01-02T15:04:05Z"}`), `fault.*needs protocol HTTP`),
		Entry("endpoints of a host", withFields(`loadBalancing: Endpoints`), `loadBalancing.*needs a service`),
		Entry("shared connections on TCP", withFields(`protocol: TCP, connections: Shared`), `connections.*needs protocol HTTP`),
		Entry("endpoints with a connection for each caller",
			withDependencies(`{name: a, service: {name: a}, port: 80, loadBalancing: Endpoints, connections: PerCaller}`), `connections.*Endpoints shares`),
		Entry("257 routes", withFields(`routes: [`+repeated(257, `{name: r%d}`)+`]`), `routes: Too many`),
		Entry("a byte too many in a static body", withFields(staticOf(128<<10+1)), `static.body: Too long`),
		Entry("101 dependencies", withDependencies(repeated(101, `{name: d%[1]d, host: h%[1]d, port: 80}`)), `dependencies: Too many`),
	)

	It("delivers a policy that is at every limit at once", func() {
		long := strings.Repeat("x", 60)
		apply("largest", withDependencies(
			repeated(99, `{name: d%[1]d, service: {name: `+long+`%02[1]d, namespace: `+long+`}, port: 80, localPort: 90%02[1]d, timeouts: {total: 1s}}`)+
				`, {name: a, host: a.test, port: 80, `+staticOf(128<<10)+`, routes: [`+repeated(256, `{name: r%d, timeouts: {total: 1s}}`)+`]}`))
		routes := renderedIn("largest").Dependencies[99].Routes
		Expect(routes).To(HaveLen(256))
		Expect(routes[255].Rules.Fallback.Static.Body).To(HaveLen(128 << 10))
	})

	It("delivers every sample, and stores it as it was written", func() {
		samples := controlplane.Path("config/samples")
		must(plane.Kubectl("apply", "-n", namespace, "-f", samples))
		Expect(plane.Kubectl("apply", "-n", namespace, "-f", samples)).NotTo(ContainSubstring("configured"))
		offline := &manifest.Set{Namespace: namespace}
		Expect(offline.ReadPath(samples)).To(Succeed())
		Expect(offline.Len()).To(Equal(len(must(filepath.Glob(samples + "/*.yaml")))))
		for _, sample := range offline.Policies {
			Eventually(policy(sample.Name)).Should(And(HaveField("Generation", int64(1)), HaveField("Spec", sample.Spec),
				haveCondition("Ready", "True", "Delivered")))
			want := must(render.Policy(sample.ResiliencePolicy, render.Environment{})).Policy
			Expect(renderedIn(sample.Name).Dependencies).To(Equal(want.Dependencies))
		}
	})

	It("finds nothing to change when the install manifests are applied again", func() {
		// Only this suite's own edit is undone, and then made again.
		DeferCleanup(plane.RouteWebhook, primary.options.WebhookListen)
		must(plane.Kubectl("delete", "-k", controlplane.Path("config/webhook")))
		must(plane.Kubectl("apply", "-k", controlplane.Path("config/default")))
		Eventually(caBundle).Should(Equal(must(plane.OperatorCA(ctx))))
		Expect(plane.Kubectl("diff", "-k", controlplane.Path("config/default"))).To(BeEmpty())
	})
})

func caBundle() string {
	webhook := &admissionv1.MutatingWebhookConfiguration{}
	Expect(api.Get(ctx, client.ObjectKey{Name: operator.WebhookName}, webhook)).To(Succeed())
	return string(webhook.Webhooks[0].ClientConfig.CABundle)
}

// renderedIn reads a policy from its ConfigMap.
func renderedIn(name string) agentconfig.Policy {
	GinkgoHelper()
	data := get(render.ConfigMapName(name), &corev1.ConfigMap{}).Data
	return must(agentconfig.Decode(strings.NewReader(data[render.DocumentKey]))).Policies[0]
}
