package operator_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// ledgerIn polls the ServicePolicy that writeLedger writes.
func ledgerIn(namespace string) func() *v1alpha1.ServicePolicy {
	return func() *v1alpha1.ServicePolicy {
		GinkgoHelper()
		owner := &v1alpha1.ServicePolicy{}
		Expect(api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "ledger"}, owner)).To(Succeed())
		checkConditions(owner.Status.Conditions, owner.Status.ObservedGeneration)
		return owner
	}
}

// teamDefaults polls what writeDefaults writes.
func teamDefaults() *v1alpha1.ResilienceDefaults {
	GinkgoHelper()
	defaults := &v1alpha1.ResilienceDefaults{}
	Expect(api.Get(ctx, client.ObjectKey{Name: namespace}, defaults)).To(Succeed())
	checkConditions(defaults.Status.Conditions, defaults.Status.ObservedGeneration)
	return defaults
}

// eventsOf polls the reasons of an object's Events.
func eventsOf(object client.Object) func() []string {
	return func() (reasons []string) {
		var list corev1.EventList
		Expect(api.List(ctx, &list, client.MatchingFields{"involvedObject.uid": string(object.GetUID())})).To(Succeed())
		for _, event := range list.Items {
			reasons = append(reasons, event.Reason)
		}
		return reasons
	}
}

func notBeApplied(reason string, inMessage ...string) OmegaMatcher {
	return haveCondition(v1alpha1.ConditionApplied, metav1.ConditionFalse, reason, inMessage...)
}

func beStalledOn(field string) OmegaMatcher {
	return haveCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonInvalidPolicy, field)
}

// partlyInvalid passes admission, and has one field that cannot be rendered.
const partlyInvalid = `{retry: {maxAttempts: 5, maxBodySize: 99999999999999}}`

var _ = Describe("The status of a ServicePolicy", func() {
	var billing string
	beApplied := haveCondition(v1alpha1.ConditionApplied, metav1.ConditionTrue, v1alpha1.ReasonApplied)
	counting := func(callers int32, pods v1alpha1.BreakerCounts) OmegaMatcher {
		return And(HaveField("Status.Callers", callers), HaveField("Status.Pods", pods))
	}
	BeforeEach(func() { billing = must(plane.CreateNamespace(ctx, nil)) })

	It("says that its Service is missing, that nobody calls it, or that a route matches nothing, and is Ready all along", func() {
		owner := writeLedger(billing, `{}`)
		Eventually(ledgerIn(billing)).Should(notBeApplied(v1alpha1.ReasonServiceMissing, billing+"/ledger"))
		Expect(gitOpsStatusOf(owner)()).To(Equal(kstatus.CurrentStatus))
		createServiceIn(billing, "ledger", port80)
		Eventually(ledgerIn(billing)).Should(notBeApplied(v1alpha1.ReasonNoCallers))
		apply("checkout", callingLedger(billing))
		Eventually(ledgerIn(billing)).Should(And(beApplied, haveCondition(v1alpha1.ConditionDegraded, metav1.ConditionUnknown, v1alpha1.ReasonNoAgents)))
		writeLedger(billing, `routes: [{name: r, match: {pathPrefix: /api/*}}]`)
		Eventually(ledgerIn(billing)).Should(notBeApplied(v1alpha1.ReasonRulesInactive, "spec.routes[0].match.pathPrefix"))
		Expect(gitOpsStatusOf(owner)()).To(Equal(kstatus.CurrentStatus))
		Eventually(eventsOf(owner)).Should(ConsistOf(v1alpha1.ReasonServiceMissing, v1alpha1.ReasonRulesInactive))
	})

	It("counts callers, and each pod once by its worst breaker, and is not written while idle or for a new leader", func() {
		createServiceIn(billing, "ledger", `ports: [{name: a, port: 80}, {name: b, port: 81}]`)
		owner := writeLedger(billing, `{}`)
		apply("all", `{selector: {}, allServices: {namespaces: [`+billing+`]}}`)
		one, two := connect(run(checkoutPod("one"))), connect(run(checkoutPod("two")))
		one.called(inState("ledger."+billing+".80", agentconfig.BreakerOpen), inState("ledger."+billing+".81", agentconfig.BreakerClosed))
		two.called()
		Eventually(ledgerIn(billing)).Should(And(counting(1, v1alpha1.BreakerCounts{Open: 1}),
			haveCondition(v1alpha1.ConditionDegraded, metav1.ConditionTrue, v1alpha1.ReasonBreakerOpen, "1 of 1 pods")))
		apply("checkout", callingLedger(billing))
		two.Report(nil)
		Eventually(ledgerIn(billing)).Should(counting(2, v1alpha1.BreakerCounts{Open: 1, Closed: 1}))
		one.Report(nil)
		Eventually(ledgerIn(billing)).Should(counting(2, v1alpha1.BreakerCounts{Closed: 2}))
		Eventually(eventsOf(owner)).Should(ConsistOf(v1alpha1.ReasonBreakerOpen, v1alpha1.ReasonBreakerClosed))

		unchanged := HaveField("ResourceVersion", ledgerIn(billing)().ResourceVersion)
		applied := one.Applied() + two.Applied()
		primary.stop()
		primary.start()
		Eventually(metricsOf).WithArguments(primary).Should(ContainSubstring("breakwater_operator_streams 2"))
		Consistently(ledgerIn(billing)).Should(unchanged)
		Expect(one.Applied() + two.Applied()).To(Equal(applied))

		Expect(api.Delete(ctx, policy("checkout")())).To(Succeed())
		Eventually(ledgerIn(billing)).Should(HaveField("Status.Callers", int32(1)))
	})

	It("shows an override until it ends, and one that is mistyped", func() {
		createServiceIn(billing, "ledger", port80)
		owner := writeLedger(billing, `routes: [{name: quote}]`)
		mergePatch(owner, `metadata: {annotations: {override.breakwater.dev/quote: "Open until %s"}}`, time.Now().Add(6*time.Second).Format(time.RFC3339))
		Eventually(ledgerIn(billing)).Should(notBeApplied(v1alpha1.ReasonOverridden, "quote forces Open"))
		Eventually(ledgerIn(billing)).Should(notBeApplied(v1alpha1.ReasonNoCallers))
		mergePatch(owner, `metadata: {annotations: {override.breakwater.dev/all: Open}}`)
		Eventually(ledgerIn(billing)).Should(notBeApplied(v1alpha1.ReasonInvalidOverride, "until"))
	})

	It("stalls alone on a bad field, while callers get the rest", func() {
		createServiceIn(billing, "ledger", port80)
		owner := writeLedger(billing, partlyInvalid)
		apply("checkout", callingLedger(billing))
		agent := connect(run(checkoutPod("one")))
		Eventually(ledgerIn(billing)).Should(And(beStalledOn("spec.retry.maxBodySize"), notBeApplied(v1alpha1.ReasonInvalidPolicy)))
		Expect(gitOpsStatusOf(owner)()).To(Equal(kstatus.FailedStatus))
		Eventually(eventsOf(owner)).Should(ConsistOf(v1alpha1.ReasonInvalidPolicy))
		Eventually(agent.dependency).Should(attempts(5))
		Eventually(policy("checkout")).Should(beEnforced())
		Eventually(gitOpsStatus("checkout")).Should(Equal(kstatus.CurrentStatus))

		writeLedger(billing, `retry: {maxAttempts: 5}`)
		Eventually(gitOpsStatusOf(owner)).Should(Equal(kstatus.CurrentStatus))
	})
})

var _ = Describe("The status of ResilienceDefaults", func() {
	It("counts the policies that inherit them, and is written only when that changes", func() {
		defaults := writeDefaults(`{}`)
		Eventually(gitOpsStatusOf(defaults)).Should(Equal(kstatus.CurrentStatus))
		apply("checkout", payments)
		joinTeam(namespace)
		Eventually(teamDefaults).Should(HaveField("Status.Policies", int32(1)))
		apply("cart", payments)
		Eventually(teamDefaults).Should(HaveField("Status.Policies", int32(2)))

		unchanged := HaveField("ResourceVersion", teamDefaults().ResourceVersion)
		primary.stop()
		primary.start()
		apply("cart", payments+"mode: Observe")
		Consistently(teamDefaults).Should(unchanged)
		Expect(api.Delete(ctx, policy("cart")())).To(Succeed())
		Eventually(teamDefaults).Should(HaveField("Status.Policies", int32(1)))
	})

	It("stalls alone on a bad field or selector", func() {
		joinTeam(namespace)
		defaults := writeDefaults(partlyInvalid)
		_, agent := protect()
		Eventually(teamDefaults).Should(beStalledOn("spec.defaults.retry.maxBodySize"))
		Expect(gitOpsStatusOf(defaults)()).To(Equal(kstatus.FailedStatus))
		Eventually(eventsOf(defaults)).Should(ConsistOf(v1alpha1.ReasonInvalidPolicy))
		Eventually(agent.dependency).Should(attempts(5))

		mergePatch(defaults, `spec: {namespaceSelector: {matchExpressions: [{key: team, operator: Resembles}]}}`)
		Eventually(teamDefaults).Should(And(beStalledOn("spec.namespaceSelector"), HaveField("Status.Policies", int32(0))))
		Eventually(agent.dependency).Should(attempts(3))
		Eventually(gitOpsStatus("checkout")).Should(Equal(kstatus.CurrentStatus))
	})
})
