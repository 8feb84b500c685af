//go:build e2e

package e2e

import (
	"crypto/rand"
	"net/http"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

// hack/e2e.sh builds released.yaml and its images from Git history.
var _ = It("upgrades an install of the released version with no failed call, and its agents keep enforcing", Serial, func() {
	if _, err := os.Stat("released.yaml"); err != nil {
		Skip("this clone lacks the released commit: run git fetch --unshallow")
	}
	haveAgentImage := func(image string) OmegaMatcher {
		return HaveField("Spec.InitContainers", ContainElement(And(HaveField("Name", agentContainer), HaveField("Image", image))))
	}
	kubectl("delete", "--ignore-not-found", "-k", defaultManifests)
	kubectl("apply", "-f", "released.yaml")
	awaitOperator(operatorNamespace)

	s := newSandbox()
	s.dependency("pay")
	shop := s.caller(payments)
	Expect(shop.Pod).To(haveAgentImage("breakwater-agent:released"))
	strict := newLabelledSandbox(restrictedNamespace)
	strict.dependency("pay", restricted)
	proxied := strict.caller(`agent: {capture: Proxy}, `+payments, restricted)
	enforcing := []pod{shop, proxied}
	// The released operator adds no agent for Transparent capture in a restricted namespace.
	strict.apply(policyFor("plain", payments))
	strict.awaitCondition("plain", v1alpha1.ConditionReady, v1alpha1.ReasonDelivered)
	plain := strict.start("plain", restricted)
	Expect(plain.Pod).NotTo(haveAgent())
	old := []pod{shop, proxied, plain}
	for _, p := range old {
		p.startLoad("http://pay")
	}

	kubectl("apply", "-k", defaultManifests)
	Eventually(func() string {
		for _, p := range enforcing {
			Expect(p.flaky("http://pay")).To(beRetried())
		}
		return inOperatorNamespace("get", "pods", "-o", "jsonpath={..spec.containers[*].image}")
	}).WithTimeout(3 * time.Minute).WithPolling(time.Second).ShouldNot(ContainSubstring(":released"))
	awaitOperator(operatorNamespace)

	// The released agent has no Adaptive breaker, which is now the default.
	for _, namespace := range []sandbox{s, strict} {
		namespace.awaitCondition("shop", v1alpha1.ConditionEnforced, v1alpha1.ReasonAgentOutdated)
	}

	By("editing the policy, which reaches the old agent")
	s.apply(policyFor("shop", `defaults: {retry: {maxAttempts: 4, initialDelay: 1ms}, circuitBreaker: {strategy: Classic}}, `+payments))
	s.awaitStatus("shop", HaveField("Pods.Current", BeEquivalentTo(1)))
	Eventually(func() string { return shop.get("http://pay/?fail=3&id=" + rand.Text()).Attempts }).WithPolling(time.Second).Should(Equal("4"))
	s.awaitEnforced()

	By("starting a pod, which gets the new agent")
	fresh := s.start("shop")
	Expect(fresh.Pod).To(haveAgentImage("breakwater-agent:dev"))
	Expect(fresh.flaky("http://pay")).To(beRetried())

	By("starting a restricted pod, which works with no node installer")
	strict.awaitCondition("plain", v1alpha1.ConditionEnforced, v1alpha1.ReasonPodsNeedRestart)
	Expect(strict.start("plain", restricted).get("http://pay")).To(haveStatus(http.StatusOK))

	for _, p := range old {
		p.expectNoFailedCall()
		p.expectUndisturbed()
	}

	By("failing the dependency, which the old agent reports")
	shop.trip("http://pay")
	s.awaitStatus("shop", haveBreaker("pay", v1alpha1.BreakerOpen))
})
