//go:build e2e

package e2e

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

// startAll starts pods of an app side by side.
func (s sandbox) startAll(app string, count int) []pod {
	GinkgoHelper()
	pods := make([]pod, count)
	for i := range pods {
		pods[i] = pod{s.podOf(app)}
		s.create(pods[i].Pod)
	}
	for i := range pods {
		pods[i] = pods[i].awaitServing()
	}
	return pods
}

var _ = It("balances over a Service's pods, ejects one that fails, and follows one that leaves", func() {
	s := newSandbox()
	s.expose("pay", "pay")
	servers := s.startAll("pay", 3)
	shop := s.caller(`dependencies: [{name: pay, service: {name: pay}, port: 80, loadBalancing: Endpoints, retry: {maxAttempts: 1}}]`)
	awaitPods := func(active, ejected string) {
		GinkgoHelper()
		const series = `breakwater_endpoints{dependency="pay",policy="shop",state=`
		Eventually(shop.metrics).Should(And(ContainSubstring(series+`"active"} `+active), ContainSubstring(series+`"ejected"} `+ejected)))
	}
	awaitPods("3", "0")

	// Through the ClusterIP, one connection would stay with one pod.
	ask(shop, remote.StartLoad{Call: remote.Call{URL: "http://pay", H2C: true}, KeepAlive: true, Pause: 5 * time.Millisecond})
	Eventually(shop.tally).Should(HaveField("ByPod", HaveLen(3)))
	ask(servers[0], remote.Misbehave{Status: http.StatusInternalServerError})
	awaitPods("2", "1")
	shop.awaitMoreSuccesses()
	Expect(len(ask(shop, remote.ReadLoad{Stop: true}).Failures)).To(BeNumerically("<=", 5))
	Expect(shop.metrics()).To(And(ContainSubstring(`breakwater_ejections_total{cause="failing"`), Not(ContainSubstring("breaker_transitions_total"))))

	servers[0].remove()
	awaitPods("2", "0")
	Expect(shop.get("http://pay")).To(And(haveStatus(http.StatusOK), HaveField("Host", "pay")))
})

var _ = It("opens a whole fleet and a new pod on a quorum, and closes them when probes succeed", func() {
	const spec = `dependencies: [{name: pay, service: {name: pay}, port: 80, circuitBreaker: {scope: Fleet, openDuration: `
	s := newSandbox()
	server := s.dependency("pay")
	s.protect("shop", spec+"10m}}]")
	shops := s.startAll("shop", 2)
	s.awaitStatus("shop", HaveField("Agents", "2/2"))
	s.awaitEnforced()
	shops[0].trip("http://pay")
	shops[1].trip("http://pay")

	late := s.start("shop")
	s.awaitStatus("shop", HaveField("Dependencies", ConsistOf(HaveField("Pods", v1alpha1.BreakerCounts{Open: 3, OpenedByFleet: 1}))))
	Eventually(late.get).WithArguments("http://pay").Should(beRejected(http.StatusServiceUnavailable, "circuit-open"))
	Expect(late.get("http://pay/?id=spared")).To(beRejected(http.StatusServiceUnavailable, "circuit-open"))
	Expect(server.arrivals("spared")).To(BeZero())
	Expect(s.plugin("status")).To(ContainSubstring("1 opened by the fleet"))

	s.apply(policyFor("shop", spec+"1s}}]"))
	late.heal("http://pay")
	s.awaitStatus("shop", haveBreaker("pay", v1alpha1.BreakerClosed))
})
