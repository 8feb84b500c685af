//go:build e2e

package e2e

import (
	"net/http"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

// payments is the spec of a policy that has the Service "pay" with the default rules.
const payments = `dependencies: [{name: pay, service: {name: pay}, port: 80}]`

var _ = Describe("An unmodified app that calls Services by name", Label("smoke"), Ordered, ContinueOnFailure, func() {
	const spec = `dependencies: [
		{name: pay, service: {name: pay}, port: 80},
		{name: slow, service: {name: slow}, port: 80, timeouts: {response: 300ms}, retry: {maxAttempts: 1}},
		{name: narrow, service: {name: narrow}, port: 80, bulkhead: {maxConcurrent: 2}},
		{name: failing, service: {name: failing}, port: 80, retry: {maxAttempts: 1}, circuitBreaker: {openDuration: 15s}},
		{name: recs, service: {name: recs}, port: 80, tier: BestEffort, fallback: {static: {status: 200, body: "[]"}}}
	]`
	var s sandbox
	var shop, server pod

	BeforeAll(func() {
		s = newSandbox()
		for _, name := range []string{"slow", "narrow", "failing", "recs", "unnamed"} {
			s.expose(name, "pay")
		}
		server = s.dependency("pay")
		shop = s.caller(spec)
	})

	It("has a failed GET retried, and a POST sent only once", func() {
		Expect(shop.get("http://pay/?id=read&fail=2")).To(And(haveStatus(http.StatusOK), HaveField("Attempts", "3")))
		Expect(server.arrivals("read")).To(Equal(3))
		Expect(ask(shop, remote.Call{Method: http.MethodPost, URL: "http://pay/?id=write&fail=2"})).To(haveStatus(http.StatusServiceUnavailable))
		Expect(server.arrivals("write")).To(Equal(1))
	})

	It("has a slow call timed out", func() {
		Expect(shop.get("http://slow/?delay=20s")).To(beRejected(http.StatusGatewayTimeout, "timeout"))
	})

	It("has calls beyond the bulkhead rejected, while other dependencies still answer", func() {
		var holders sync.WaitGroup
		defer holders.Wait()
		for range 2 {
			holders.Go(func() {
				defer GinkgoRecover()
				Expect(shop.get("http://narrow/?id=holder&delay=5s")).To(haveStatus(http.StatusOK))
			})
		}
		Eventually(server.arrivals).WithArguments("holder").Should(Equal(2))
		Expect(shop.get("http://narrow/")).To(beRejected(http.StatusServiceUnavailable, "bulkhead-full"))
		Expect(shop.get("http://pay/")).To(haveStatus(http.StatusOK))
		holders.Wait()
		Expect(shop.get("http://narrow/")).To(haveStatus(http.StatusOK))
	})

	It("is cut off from a failing Service by a Classic breaker, which kubectl shows until it recovers", func() {
		shop.trip("http://failing")
		Expect(shop.get("http://failing/?id=spared")).To(beRejected(http.StatusServiceUnavailable, "circuit-open"))
		Expect(server.arrivals("spared")).To(BeZero())

		s.awaitStatus("shop", haveBreaker("failing", v1alpha1.BreakerOpen), HaveField("Dependencies", ContainElement(HaveField("OpenPods", ConsistOf(shop.Name)))))
		Expect(s.policyTable()).To(MatchRegexp(`NAME +READY +ENFORCED +AGENTS +OPEN +AGE\nshop +True +True +1/1 +failing +\w+\n`))

		shop.heal("http://failing")
		s.awaitStatus("shop", haveBreaker("failing", v1alpha1.BreakerClosed))
		Expect(s.policyTable()).NotTo(ContainSubstring("failing"))
		Eventually(s.policyEvents).Should(And(ContainSubstring(v1alpha1.ReasonBreakerOpen), ContainSubstring(v1alpha1.ReasonBreakerClosed)))
	})

	It("gets a fallback in place of an error", func() {
		Expect(shop.get("http://recs/?status=500")).To(And(haveStatus(http.StatusOK), HaveField("Degraded", "static")))
	})

	It("reaches directly a Service or a port that no policy names", func() {
		Expect(shop.flaky("http://unnamed")).To(beUntouched())
		Expect(ask(shop, remote.Dial{Address: "unnamed:80"})).To(Equal(remote.Connection{}))
		Expect(shop.dial("pay:9000")).To(Equal(remote.Connection{Greeting: server.Name}))
		Expect(ask(shop, remote.Dial{Address: "pay:80"})).To(Equal(remote.Connection{Captured: true}))
	})
})

// It is serial because a second is too short to share with starting pods.
var _ = It("enforces an edit within a second, with no restart", Serial, func() {
	installOperator()
	s := newSandbox()
	s.expose("added", "pay")
	s.dependency("pay")
	shop := s.caller(payments)
	Expect(shop.flaky("http://added")).To(beUntouched())

	enforce := func(spec, origin string, matcher OmegaMatcher) {
		GinkgoHelper()
		s.apply(policyFor("shop", spec))
		applied := time.Now()
		Eventually(shop.flaky).WithArguments(origin).WithPolling(10 * time.Millisecond).Should(matcher)
		took := time.Since(applied)
		AddReportEntry("from the edit to the end of a call that obeys it", took)
		Expect(took).To(BeNumerically("<", time.Second))
	}
	enforce(`dependencies: [{name: pay, service: {name: pay}, port: 80, retry: {maxAttempts: 1}}]`, "http://pay", beUntouched())
	enforce(`dependencies: [{name: added, service: {name: added}, port: 80, retry: {initialDelay: 1ms}}]`, "http://added", beRetried())
	shop.expectUndisturbed()
})

var _ = It("gives a running pod a later policy too, and the loser of a conflict says so", func() {
	s := newSandbox()
	s.expose("stock", "pay")
	s.dependency("pay", optOut)
	shop := s.caller(payments)
	s.apply(`{apiVersion: breakwater.dev/v1alpha1, kind: ResiliencePolicy, metadata: {name: everyone}, spec: {selector: {matchLabels: {}}, dependencies: [
		{name: pay, service: {name: pay}, port: 80, retry: {maxAttempts: 1}},
		{name: stock, service: {name: stock}, port: 80}]}}`)
	Eventually(shop.flaky).WithArguments("http://stock").Should(beRetried())
	Expect(shop.flaky("http://pay")).To(beRetried())
	s.awaitCondition("everyone", v1alpha1.ConditionEnforced, v1alpha1.ReasonConflict)
})

// trip opens the breaker that judges "GET /" at origin.
func (p pod) trip(origin string) {
	GinkgoHelper()
	Eventually(p.get).WithArguments(origin + "/?status=500").WithPolling(time.Millisecond).Should(HaveField("Rejection", "circuit-open"))
}

// heal makes good calls until the breaker has had enough to close.
func (p pod) heal(origin string) {
	GinkgoHelper()
	Eventually(p.get).WithArguments(origin).MustPassRepeatedly(3).Should(haveStatus(http.StatusOK))
}
