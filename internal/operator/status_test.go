package operator_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

var _ = Describe("Status", func() {
	It("follows a breaker from trip to recovery, and forgets a dead agent", func() {
		_, one := protect()
		two := connect(run(checkoutPod("two")))
		two.SetBreakers(agentconfig.BreakerOpen, "5 failures in a row")
		Eventually(policy("checkout")).Should(And(
			HaveField("Status.Dependencies", ConsistOf(And(
				HaveField("State", v1alpha1.BreakerOpen), HaveField("Pods", v1alpha1.BreakerCounts{Closed: 1, Open: 1}),
				HaveField("OpenPods", ConsistOf("two")), HaveField("Reason", "5 failures in a row")))),
			haveCondition(v1alpha1.ConditionDegraded, metav1.ConditionTrue, v1alpha1.ReasonBreakerOpen)))
		Expect(plane.Kubectl("get", "rp", "-n", namespace)).To(MatchRegexp(`NAME +READY +ENFORCED +AGENTS +OPEN +AGE\ncheckout +True +True +2/2 +payments +\d`))
		Expect(gitOpsStatus("checkout")()).To(Equal(kstatus.CurrentStatus), "an open breaker fails no sync")

		two.SetBreakers(agentconfig.BreakerClosed, "")
		Eventually(policy("checkout")).Should(And(HaveField("Status.Open", ""),
			haveCondition(v1alpha1.ConditionDegraded, metav1.ConditionFalse, v1alpha1.ReasonBreakerClosed)))
		Eventually(events).Should(ContainElements(
			"BreakerOpen: payments is Open in 1 of 2 pods (5 failures in a row)", "BreakerClosed: payments is Closed in 2 of 2 pods"))

		one.Stop()
		Eventually(policy("checkout")).Should(And(HaveField("Status.Agents", "1/2"),
			HaveField("Status.Dependencies", ConsistOf(HaveField("Pods", v1alpha1.BreakerCounts{Closed: 1}))),
			notBeEnforced(v1alpha1.ReasonAgentUnreachable, "pod one")))
	})

	It("names an operation that fails, and is not written while it goes on failing", func() {
		protect()
		two := connect(run(checkoutPod("two")))
		reportFails := func(s *agentconfig.State) {
			dep := &s.Policies[0].Dependencies[0]
			dep.Breaker, dep.Reason, dep.Since = agentconfig.BreakerHalfOpen, "GET /report: it hangs", time.Now()
			dep.Breakers = []agentconfig.PartState{{Operation: "GET /report", Breaker: agentconfig.BreakerOpen, Reason: "it hangs"}}
		}
		two.Report(reportFails)
		const message = "GET /report of payments is Open in 1 of 2 pods (it hangs)"
		Eventually(policy("checkout")).Should(And(
			HaveField("Status.Dependencies", ConsistOf(And(HaveField("State", v1alpha1.BreakerHalfOpen),
				HaveField("Breakers", ConsistOf(v1alpha1.BreakerStatus{Operation: "GET /report", State: v1alpha1.BreakerOpen, Pods: 1, Reason: "it hangs"}))))),
			haveCondition(v1alpha1.ConditionDegraded, metav1.ConditionTrue, v1alpha1.ReasonBreakerOpen, message)))
		Expect(plane.Kubectl("get", "rp", "-n", namespace)).To(MatchRegexp(`2/2 +payments\[GET /report\] +\d`))
		Eventually(events).Should(ContainElement("BreakerOpen: " + message))

		version := policy("checkout")().ResourceVersion
		Consistently(func() *v1alpha1.ResiliencePolicy {
			two.Report(reportFails)
			return policy("checkout")()
		}, 2*time.Second).Should(HaveField("ResourceVersion", version))

		two.Report(nil)
		Eventually(policy("checkout")).Should(And(HaveField("Status.Open", ""), HaveField("Status.Dependencies", ConsistOf(HaveField("Breakers", BeEmpty())))))
		Eventually(events).Should(ContainElement("BreakerClosed: payments is Closed in 2 of 2 pods"))
	})

	It("holds ten short, printable names of operations, whatever an agent reports", func() {
		_, agent := protect()
		agent.Report(func(s *agentconfig.State) {
			dep := &s.Policies[0].Dependencies[0]
			dep.Breaker = agentconfig.BreakerHalfOpen
			for i := range 20 {
				text := fmt.Sprint(i, "\x1b\n", strings.Repeat("é", 2000))
				dep.Breakers = append(dep.Breakers, agentconfig.PartState{Operation: text, Address: text, Breaker: agentconfig.BreakerOpen, Reason: text})
			}
		})
		short := MatchRegexp(`^\d+ +é{1,200}…$`)
		Eventually(policy("checkout")).Should(HaveField("Status.Dependencies", ConsistOf(HaveField("Breakers", And(
			HaveLen(agentconfig.MaxBreakers), HaveEach(And(HaveField("Operation", short), HaveField("Address", short), HaveField("Reason", short))))))))
	})

	It("is not written while nothing changes, and once a second while a breaker flaps", func() {
		pod, agent := protect()
		version := policy("checkout")().ResourceVersion
		mergePatch(pod, `metadata: {annotations: {unrelated: change}}`)
		agent.SetBreakers(agentconfig.BreakerClosed, "")
		Consistently(policy("checkout")).Should(HaveField("ResourceVersion", version))

		versions, began := map[string]bool{}, time.Now()
		states := []agentconfig.BreakerState{agentconfig.BreakerOpen, agentconfig.BreakerHalfOpen, agentconfig.BreakerClosed}
		for i := range 40 {
			agent.SetBreakers(states[i%3], "")
			time.Sleep(50 * time.Millisecond)
			versions[policy("checkout")().ResourceVersion] = true
		}
		delete(versions, version)
		Expect(len(versions)).To(BeNumerically("<=", 1+int(time.Since(began)/time.Second)))
		Eventually(policy("checkout")).Should(HaveField("Status.Open", "payments"), "the last state is never lost")
	})

	It("is InProgress for GitOps until every connected agent runs the edit, and Failed if one refuses it", func() {
		_, agent := protect()
		old := agent.Policies()[0].Revision
		agent.Report(func(s *agentconfig.State) { s.Policies[0].Revision = old })
		apply("checkout", payments+"defaults: {timeouts: {total: 1s}}")
		Expect(gitOpsStatus("checkout")()).To(Equal(kstatus.InProgressStatus))

		agent.Report(func(s *agentconfig.State) { s.Policies[0].Revision, s.Error = old, "no memory" })
		Eventually(policy("checkout")).Should(haveCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue, v1alpha1.ReasonAgentRefused, "no memory"))
		Expect(gitOpsStatus("checkout")()).To(Equal(kstatus.FailedStatus))

		agent.Report(nil)
		Eventually(gitOpsStatus("checkout")).Should(Equal(kstatus.CurrentStatus))
	})

	It("counts pods that are older than the policy, and not those that opt out or have ended", func() {
		run(checkoutPod("old"))
		optedOut := checkoutPod("opted-out")
		optedOut.Annotations = map[string]string{v1alpha1.InjectKey: "false"}
		run(optedOut)
		done := run(checkoutPod("done"))
		done.Status.Phase = corev1.PodSucceeded
		Expect(api.Status().Update(ctx, done)).To(Succeed())
		write("checkout", payments)
		Eventually(policy("checkout")).Should(And(HaveField("Status.Agents", "0/1"),
			notBeEnforced(v1alpha1.ReasonPodsNeedRestart, "pod old", "rollout restart"),
			HaveField("Status.Dependencies", ConsistOf(HaveField("State", v1alpha1.BreakerUnknown)))))
		Expect(gitOpsStatus("checkout")()).To(Equal(kstatus.CurrentStatus))
	})

	It("gives a new pod grace, and ends it unprompted", func() {
		apply("checkout", payments)
		Expect(plane.RunPod(ctx, checkoutPod("new"), time.Now().Add(-24*time.Second))).To(Succeed())
		Eventually(policy("checkout")).Should(haveCondition(v1alpha1.ConditionEnforced, metav1.ConditionUnknown, v1alpha1.ReasonAgentsStarting))
		Eventually(policy("checkout")).Should(notBeEnforced(v1alpha1.ReasonAgentUnreachable))
	})

	It("asks for a restart when an edit needs a Secret that the pod has not mounted", func() {
		protect()
		write("checkout", payments+"- {name: bank, host: bank.test, port: 443, localPort: 9001, tls: {caSecret: bank-ca}}")
		Eventually(policy("checkout")).Should(notBeEnforced(v1alpha1.ReasonPodsNeedRestart, `Secret "bank-ca"`))
	})

	It("tells the loser of a conflict, until the winner goes", func() {
		apply("everyone", `{selector: {}, agent: {capture: Proxy}, dependencies: [{name: pay, host: PAYMENTS.test., port: 80}]}`)
		apply("checkout", payments+"agent: {capture: Transparent}")
		agent := connect(run(checkoutPod("one")))
		Eventually(agent.policyNames).Should(ConsistOf("checkout", "everyone"))
		Eventually(policy("everyone")).Should(And(
			notBeEnforced(v1alpha1.ReasonConflict, `pay loses target payments.test:80 to policy "checkout"`, `agent.capture is overruled by policy "checkout"`),
			HaveField("Status.Dependencies", ConsistOf(HaveField("Enforcement", v1alpha1.EnforcementNone)))))
		Eventually(policy("checkout")).Should(beEnforced())

		Expect(api.Delete(ctx, policy("checkout")())).To(Succeed())
		Eventually(policy("everyone")).Should(And(notBeEnforced(v1alpha1.ReasonPodsNeedRestart, "Proxy capture"),
			HaveField("Status.Dependencies", ConsistOf(HaveField("Enforcement", v1alpha1.EnforcementRequests)))))
	})
})
