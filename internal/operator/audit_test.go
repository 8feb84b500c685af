package operator_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

func (a *agent) audit(audit agentconfig.Audit) {
	a.Report(func(s *agentconfig.State) { s.Audit = &audit })
}

func (a *agent) use(destinations ...string) {
	var audit agentconfig.Audit
	for _, to := range destinations {
		audit.Unprotected = append(audit.Unprotected, netip.MustParseAddrPort(to))
	}
	a.audit(audit)
}

var _ = Describe("The audit", func() {
	service := func(namespace, name string, port int32) v1alpha1.UnprotectedTarget {
		return v1alpha1.UnprotectedTarget{Service: &v1alpha1.ServiceReference{Name: name, Namespace: namespace}, Port: port}
	}
	list := func(targets ...v1alpha1.UnprotectedTarget) OmegaMatcher {
		return HaveField("Status.Unprotected", Equal(targets))
	}
	// awaitCache relies on the operator having seen earlier changes once it has seen a later Service.
	awaitCache := func() {
		apply("marker", "selector: {matchLabels: {app: none}}\ndependencies: [{name: marker, service: {name: marker}, port: 80}]")
		createServiceIn(namespace, "marker", port80)
		Eventually(policy("marker")).Should(notBeEnforced(v1alpha1.ReasonNoPods))
	}

	It("lists what pods use with no rule, by Service, and writes nothing while that stays the same", func() {
		stock := createServiceIn(namespace, "stock", port80).Spec.ClusterIP
		createServiceIn(namespace, "redis", `{clusterIP: None, selector: {app: redis}, ports: [{port: 6379}]}`)
		var members []*corev1.Pod
		for _, address := range []string{"10.244.7.1", "10.244.7.2"} {
			pod := checkoutPod("redis-" + strings.ReplaceAll(address, ".", "-"))
			pod.Labels["app"] = "redis"
			pod = run(pod)
			pod.Status.PodIPs = []corev1.PodIP{{IP: address}}
			Expect(api.Status().Update(ctx, pod)).To(Succeed())
			members = append(members, pod)
		}
		awaitCache()
		_, one := protect()
		two := connect(run(checkoutPod("two")))

		one.use("192.0.2.1:443", "10.244.7.1:6379", stock+":80")
		two.use("10.244.7.2:6379", "10.244.7.2:9121", stock+":80")
		Eventually(policy("checkout")).Should(And(beEnforced(), HaveField("Status.Agents", "2/2"), list(
			service(namespace, "redis", 6379), service(namespace, "stock", 80),
			v1alpha1.UnprotectedTarget{Address: "10.244.7.2", Port: 9121}, v1alpha1.UnprotectedTarget{Address: "192.0.2.1", Port: 443})))

		version := policy("checkout")().ResourceVersion
		Expect(api.Delete(ctx, members[0])).To(Succeed())
		one.use("192.0.2.1:443", "10.244.7.1:6379")
		Consistently(policy("checkout"), 3*time.Second).Should(HaveField("ResourceVersion", version))

		one.use()
		two.Stop()
		Eventually(policy("checkout")).Should(HaveField("Status.Unprotected", BeEmpty()))
	})

	It("keeps Services when the list is full, whatever an agent reports", func() {
		stock := createServiceIn(namespace, "stock", port80).Spec.ClusterIP
		awaitCache()
		_, agent := protect()
		destinations := []string{"[fe80::1%" + strings.Repeat("zone", 1000) + "]:80", "192.0.2.1:0"}
		for i := range 2000 {
			destinations = append(destinations, fmt.Sprint("192.0.2.1:", 1+i))
		}
		agent.use(slices.Insert(destinations, 100, stock+":80")...)
		Eventually(policy("checkout")).Should(HaveField("Status.Unprotected", And(
			HaveLen(50), ContainElement(service(namespace, "stock", 80)), HaveEach(HaveField("Port", Not(BeZero()))))))
	})

	It("makes Enforced false, with the cure, for the policy whose calls go around the agent", func() {
		apply("other", strings.ReplaceAll(payments, "payments", "reviews"))
		_, agent := protect()
		for cause, cure := range map[agentconfig.DirectCause]string{
			agentconfig.DirectOpenedEarlier:    "kubectl rollout restart",
			agentconfig.DirectIgnoresProxy:     "set spec.agent.capture to Transparent",
			agentconfig.DirectIgnoresLocalPort: "only on the localPort",
			agentconfig.DirectNotCaptured:      "capture does not work",
			"OfALaterRelease":                  "its log",
		} {
			agent.audit(agentconfig.Audit{Direct: []agentconfig.DirectCalls{{Policy: "checkout", Dependency: "payments", Cause: cause}}})
			Eventually(policy("checkout")).Should(notBeEnforced(v1alpha1.ReasonCallsGoAround, "pod one: calls to payments go around the agent", cure))
		}
		Eventually(policy("other")).Should(beEnforced())
		agent.use()
		Eventually(policy("checkout")).Should(beEnforced())
	})

	It("stays Enforced where an agent cannot audit, and says what is not known", func() {
		_, agent := protect()
		enforced := func(parts ...string) OmegaMatcher {
			return haveCondition(v1alpha1.ConditionEnforced, metav1.ConditionTrue, v1alpha1.ReasonEnforced, parts...)
		}
		Expect(policy("checkout")()).To(enforced("would not be noticed in pod one: the agent is too old"))
		agent.audit(agentconfig.Audit{Problem: "cannot read the socket table"})
		Eventually(policy("checkout")).Should(enforced("would not be noticed in pod one: cannot read the socket table"))
		agent.use()
		Eventually(policy("checkout")).Should(And(enforced(), Not(enforced("noticed"))))
	})
})
