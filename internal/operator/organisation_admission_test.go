package operator_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

// admit returns the API server's verdict on an object of any of the three kinds.
func admit(kind, spec string) error {
	GinkgoHelper()
	return api.Create(ctx, objectOf(kind, namespace, "candidate", spec), client.DryRunAll, client.FieldValidation("Strict"))
}

var _ = Describe("Admission", func() {
	const owner, defaults = v1alpha1.ServicePolicyKind, v1alpha1.DefaultsKind

	DescribeTable("refuses nonsense in the kinds that policies inherit from",
		func(kind, spec, message string) { Expect(admit(kind, spec)).To(MatchError(MatchRegexp(message))) },
		Entry("an owner's zero duration", owner, `timeouts: {total: 0s}`, `spec.timeouts.total.*positive duration`),
		Entry("an owner's delays in the wrong order", owner, `retry: {initialDelay: 2s, maxDelay: 1s}`, `retry.maxDelay.*shorter than initialDelay`),
		Entry("an owner's rate of zero", owner, `rateLimit: {perSecond: 0}`, `rateLimit.perSecond`),
		Entry("an owner's total on a stream", owner, `routes: [{name: r, streaming: true, timeouts: {total: 1s}}]`, `timeouts.total.*streaming`),
		Entry("an owner's path and prefix", owner, `routes: [{name: r, match: {path: /a, pathPrefix: /a}}]`, `match.*one of path and pathPrefix`),
		Entry("an owner's repeated route", owner, `routes: [{name: r}, {name: r}]`, `routes\[1\]: Duplicate`),
		Entry("an owner's 65 routes", owner, `routes: [`+repeated(65, `{name: r%d}`)+`]`, `routes: Too many`),
		Entry("no attempts by default", defaults, `defaults: {retry: {maxAttempts: 0}}`, `defaults.retry.maxAttempts`),
		Entry("an Adaptive fleet by default", defaults, `defaults: {circuitBreaker: {strategy: Adaptive, scope: Fleet}}`, `Fleet needs strategy Classic`),
		Entry("an unknown capture by default", defaults, `agent: {capture: Magic}`, `agent.capture: Unsupported`),
		Entry("a fault by default", defaults, `defaults: {fault: {percent: 5}}`, `unknown field "spec.defaults.fault"`),
		Entry("a dependency by default", defaults, `dependencies: []`, `unknown field "spec.dependencies"`),
	)

	DescribeTable("keeps an owner from redirecting callers or reading their Secrets", func(field, value string) {
		written := field + ": " + value
		Expect(admit(owner, written)).To(MatchError(ContainSubstring(`unknown field "spec.` + field)))
		Expect(admit(owner, `routes: [{name: r, `+written+`}]`)).To(MatchError(ContainSubstring(`unknown field "spec.routes[0].` + field)))

		By("dropping it for a client that asks for no validation")
		lax := objectOf(owner, namespace, "ledger", `{`+written+`, routes: [{name: r, `+written+`}]}`)
		Expect(api.Create(ctx, lax, client.DryRunAll, client.FieldValidation("Ignore"))).To(Succeed())
		Expect(lax.Object["spec"]).To(Equal(fromYAML[any](`routes: [{name: r}]`)))
	},
		Entry("with a fallback", "fallback", `{failover: {host: elsewhere.test}}`),
		Entry("with tls", "tls", `{clientCertSecret: identity}`),
		Entry("with a fault", "fault", `{percent: 5, status: 503, until: "2030-01-02T15:04:05Z"}`),
		Entry("with a host", "host", `elsewhere.test`),
	)

	DescribeTable("takes",
		func(kind, spec string) { Expect(admit(kind, spec)).To(Succeed()) },
		Entry("ports by number and by name", v1alpha1.Kind, withDependencies(`{name: a, service: {name: a}, ports: [1, 65535, grpc]}`)),
		Entry("the most ports", v1alpha1.Kind, withDependencies(repeated(100, `{name: d%[1]d, host: h%[1]d, ports: [`+repeated(64, `1%02d`)+`]}`))),
		Entry("ranges", v1alpha1.Kind, withDependencies(`{name: a, host: 10.4.0.0/24, port: 80}, {name: b, host: "fd00::/64", port: 80}`)),
		Entry("a path, a header and a query", v1alpha1.Kind,
			withFields(`routes: [{name: r, match: {path: "/accounts/{id}", headers: [{name: X-Tier, value: gold}], query: [{name: dry}]}}]`)),
		Entry("a policy of two lines", v1alpha1.Kind, `{selector: {}, allServices: {}}`),
		Entry("an owner's most routes", owner,
			`routes: [`+repeated(64, `{name: r%d, match: {path: /a}, idempotent: false, timeouts: {total: 1s}, retry: {initialDelay: 1s, maxDelay: 2s}}`)+`]`),
		Entry("defaults with every section", defaults, `{namespaceSelector: {matchLabels: {env: prod}}, defaults: {timeouts: {response: 3s}}, agent: {capture: Proxy}}`),
	)
})
