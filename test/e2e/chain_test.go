//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

// With no agent, the healthy route would lose no call, and each call to the broken one
// would reach the last hop once.
var _ = Describe("A chain of services whose policies only name the next, with one route broken at the last", Label("smoke"), Ordered, func() {
	const healthy, broken = "/balance", "/report"
	// Each app calls the one after it, and passes its status on.
	hops := []struct{ app, calls string }{{"shop", "orders"}, {"orders", "billing"}, {"billing", "ledger"}}
	var s sandbox
	var shop, ledger pod

	// through returns the URL with which shop's call goes all the way. ledger counts it under id.
	through := func(path, id string) string {
		target := "http://ledger" + path + "?id=" + id
		for _, service := range []string{"billing", "orders"} {
			target = "http://" + service + path + "?relay=" + url.QueryEscape(target)
		}
		return target
	}
	// startCallers makes GETs, which may be retried, on lasting connections and on new ones.
	startCallers := func(name, path string, count int) {
		GinkgoHelper()
		for i := range count {
			ask(shop, remote.StartLoad{Name: name, Call: remote.Call{URL: through(path, name)}, KeepAlive: i%2 == 0})
		}
	}
	reports := func() remote.Tally { return ask(shop, remote.ReadLoad{Name: "reports"}) }

	BeforeAll(func() {
		s = newSandbox()
		for _, hop := range hops {
			s.expose(hop.calls, hop.calls)
			s.protect(hop.app, fmt.Sprintf(`dependencies: [{name: %s, service: {name: %[1]s}, port: 80}]`, hop.calls))
		}
		ledger = s.start("ledger")
		s.start("billing")
		s.start("orders")
		shop = s.start("shop")
		for _, hop := range hops {
			ledger.awaitReachable("http://" + hop.calls)
			s.awaitCondition(hop.app, v1alpha1.ConditionEnforced, v1alpha1.ReasonEnforced)
		}
		Expect(shop.get(through(broken, "before"))).To(haveStatus(http.StatusOK))
		startCallers("", healthy, 2)
		shop.awaitMoreSuccesses()
		ask(ledger, remote.Misbehave{Path: broken, Status: http.StatusServiceUnavailable})
	})

	It("adds each hop's retries to the first failing call, and does not multiply them", func() {
		Expect(shop.get(through(broken, "first"))).To(haveStatus(http.StatusServiceUnavailable))
		arrivals := ledger.arrivals("first")
		AddReportEntry("requests at the last hop for the first failing call", arrivals)
		// Three attempts at each of three hops would make 27.
		Expect(arrivals).To(And(BeNumerically(">=", 3), BeNumerically("<=", 1+2*len(hops))))
	})

	It("sends the last hop fewer requests than the callers make, while the broken route has most of the calls", func() {
		startCallers("reports", broken, 4)
		Eventually(reports).Should(HaveField("Calls", BeNumerically(">", 1000)))
		arrivals, tally := ledger.arrivals("reports"), reports()
		AddReportEntry("requests at the last hop", fmt.Sprintf("%d for %d calls", arrivals, tally.Calls))
		Expect(tally.Successes).To(BeZero())
		Expect(arrivals).To(BeNumerically("<", tally.Calls/2))
		Expect(tally.Failures).To(ContainElement(HaveField("Outcome", beRejected(http.StatusServiceUnavailable, "circuit-open"))))
	})

	It("names the broken route at every hop, in kubectl get, the plugin's status and Events", func() {
		for _, hop := range hops {
			Eventually(s.policyTable).Should(MatchRegexp(`\n%s +True +True +1/1 +%s\[GET /report\] +\w+\n`, hop.app, hop.calls))
			Eventually(s.plugin).WithArguments("status", hop.app).
				Should(MatchRegexp(`\n +%s .* HalfOpen +1/1 .*\n +└ GET /report +Open +1/1 +\d+ consecutive failures\n$`, hop.calls))
			Eventually(s.policyEvents).Should(ContainSubstring("GET /report of %s is Open", hop.calls))
		}
		shown := s.policyTable() + s.plugin("status")
		AddReportEntry("what kubectl shows", shown)
		Expect(shown + s.policyEvents()).NotTo(ContainSubstring(healthy))
	})

	It("passes the route's calls soon after the cure, and clears status", func() {
		ask(ledger, remote.Misbehave{})
		cured := time.Now()
		Eventually(reports).WithPolling(20 * time.Millisecond).Should(HaveField("Successes", BeNumerically(">", 0)))
		took := time.Since(cured)
		outage := cured.Sub(reports().Failures[0].Began)
		AddReportEntry("from the cure to the first success", fmt.Sprintf("%s, after an outage of %s", took, outage))
		// This leaves room for a loaded machine. A Classic breaker would stay open for 30 s.
		Expect(took).To(BeNumerically("<", 2*time.Second+outage/5))

		for _, hop := range hops {
			s.awaitStatus(hop.app, haveBreaker(hop.calls, v1alpha1.BreakerClosed), HaveField("Open", ""))
		}
		Expect(s.policyTable() + s.plugin("status")).NotTo(ContainSubstring(broken))
		final := ask(shop, remote.ReadLoad{Name: "reports", Stop: true})
		Expect(final.LastFailure.Began).To(BeTemporally("<", final.FirstSuccess), "a call failed after the first success: %+v", final.LastFailure.Outcome)
	})

	It("has lost no call of the healthy route in all that time", func() {
		AddReportEntry("calls of the healthy route", shop.tally().Calls)
		shop.expectNoFailedCall()
	})
})
