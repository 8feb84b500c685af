//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/breakwater-dev/breakwater/internal/agent/resolve"
	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

// withNameServer starts a pod that answers for names under "test.", and returns
// it with the change that makes another pod ask it.
func (s sandbox) withNameServer(addresses ...string) (pod, podChange) {
	GinkgoHelper()
	dns := s.start("dns", asRoot)
	dns.setDNS(addresses...)
	return dns, func(p *corev1.Pod) {
		p.Spec.DNSPolicy = corev1.DNSNone
		p.Spec.DNSConfig = &corev1.PodDNSConfig{
			Nameservers: []string{dns.Status.PodIP},
			Searches:    []string{s.name + ".svc.cluster.local", "svc.cluster.local", "cluster.local"},
		}
	}
}

func (p pod) setDNS(addresses ...string) {
	GinkgoHelper()
	var request remote.SetDNS
	for _, address := range addresses {
		request.Addresses = append(request.Addresses, netip.MustParseAddr(address))
	}
	ask(p, request)
}

var _ = DescribeTable("Every spelling of a Service's name shares one breaker and keeps its Host",
	func(capture string) {
		s, other := newSandbox(), newSandbox()
		s.dependency("pay")
		other.dependency("pay")
		// A Classic breaker lets no probe through while the spellings are tried.
		shop := s.caller(`agent: {capture: ` + capture + `}, defaults: {circuitBreaker: {openDuration: 10m}}, ` + payments)

		spellings := []string{"pay", "PAY:80", "pay." + s.name, "pay." + s.name + ".svc", "pay." + s.name + ".svc.cluster.local."}
		for _, host := range spellings {
			Expect(shop.flaky("http://"+host)).To(And(beRetried(), HaveField("Host", host)), host)
		}
		shop.trip("http://pay")
		for _, host := range spellings {
			Expect(shop.get("http://"+host)).To(HaveField("Rejection", "circuit-open"), host)
		}
		Expect(shop.flaky("http://pay." + other.name)).To(beUntouched())
	},
	Entry("with transparent capture", "Transparent"),
	Entry("through the proxy", "Proxy"),
)

var _ = It("follows a headless Service's pods, and reaches only the one that is named", func() {
	s := newSandbox()
	s.expose("db", "db", headless)
	member := func(name string) pod {
		return s.start("db", func(p *corev1.Pod) { p.Name, p.Spec.Hostname, p.Spec.Subdomain = name, name, "db" })
	}
	first, second := member("db-0"), member("db-1")
	for _, p := range []pod{first, second} {
		first.awaitReachable("http://" + p.Name + ".db:8080")
	}
	shop := s.caller(`dependencies: [{name: db, service: {name: db}, port: 8080}]`)
	expectOnly := func(p pod) {
		GinkgoHelper()
		origin := "http://" + p.Name + ".db:8080"
		Eventually(shop.flaky).WithArguments(origin).Should(beRetried())
		for range 5 {
			Expect(shop.flaky(origin)).To(And(beRetried(), HaveField("Pod", p.Name)))
		}
	}
	expectOnly(first)
	expectOnly(second)

	first.remove()
	replacement := member("db-0")
	Expect(replacement.Status.PodIP).NotTo(Equal(first.Status.PodIP))
	second.awaitReachable("http://db-0.db:8080")
	expectOnly(replacement)
})

var _ = It("moves shared connections when a name moves, and fails no call when DNS does", func() {
	s := newSandbox()
	before, after := s.start("before"), s.start("after")
	dns, askingDNS := s.withNameServer(before.Status.PodIP)
	shop := s.caller(`dependencies: [{name: api, host: api.test, port: 8080, localPort: 9001, connections: Shared}]`, askingDNS)
	Expect(shop.flaky("http://api.test:8080")).To(And(beRetried(), HaveField("Pod", before.Name)))
	shop.startLoad("http://127.0.0.1:9001")

	By("failing every lookup for longer than an answer is cached")
	dns.setDNS()
	time.Sleep(2 * resolve.FreshFor)
	Expect(shop.flaky("http://127.0.0.1:9001")).To(beRetried())

	By("giving another address, while the old one still serves")
	dns.setDNS(after.Status.PodIP)
	Eventually(shop.flaky).WithArguments("http://api.test:8080").Should(And(beRetried(), HaveField("Pod", after.Name)))
	Eventually(func() int {
		old := shop.tally().ByPod[before.Name]
		shop.awaitMoreSuccesses()
		return shop.tally().ByPod[before.Name] - old
	}).Should(BeZero())
	shop.expectNoFailedCall()
})

var _ = It("tells apart the names that share an address", func() {
	s := newSandbox()
	s.create(&corev1.Service{ObjectMeta: s.meta("alias"), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "pay." + s.name + ".svc.cluster.local"}})
	server := s.dependency("pay")
	_, askingDNS := s.withNameServer(server.Status.PodIP)
	shop := s.caller(`dependencies: [{name: api, host: api.test, port: 8080}, {name: alias, service: {name: alias}, port: 80}]`, askingDNS)

	Expect(shop.flaky("http://api.test:8080")).To(beRetried())
	Expect(shop.flaky("http://neighbour.test:8080")).To(beUntouched())
	Expect(shop.flaky("http://alias")).To(beRetried())
	Expect(shop.flaky("http://pay")).To(beUntouched())
})

var _ = DescribeTable("IPv6 Services, literals and AAAA names are protected", Label("dual-stack"),
	func(capture string) {
		s := newSandbox()
		s.expose("six", "pay", func(spec *corev1.ServiceSpec) { spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol} })
		both := s.expose("both", "pay", func(spec *corev1.ServiceSpec) { spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack) })
		named := s.expose("named", "pay", func(spec *corev1.ServiceSpec) { spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol} })
		server := s.start("pay")
		server.awaitReachable("http://named")
		literal := server.Status.PodIPs[1].IP
		_, askingDNS := s.withNameServer(named.Spec.ClusterIP)
		shop := s.caller(fmt.Sprintf(`agent: {capture: %s}, dependencies: [
			{name: six, service: {name: six}, port: 80},
			{name: both, service: {name: both}, port: 80},
			{name: literal, host: %q, port: 8080},
			{name: aaaa, host: api.test, port: 80}]`, capture, literal), askingDNS)

		for _, host := range []string{"six", both.Spec.ClusterIPs[0], net.JoinHostPort(both.Spec.ClusterIPs[1], "80"), net.JoinHostPort(literal, "8080"), "api.test"} {
			Expect(shop.flaky("http://"+host)).To(beRetried(), host)
		}
	},
	Entry("with transparent capture", "Transparent"),
	Entry("through the proxy", "Proxy"),
)

var _ = It("brings a lasting h2c connection's calls to a new pod behind a ClusterIP, if connections are shared", func() {
	s := newSandbox()
	old := s.dependency("pay")
	shop := s.caller(`dependencies: [{name: pay, service: {name: pay}, port: 80, connections: Shared}]`)
	ask(shop, remote.StartLoad{Call: remote.Call{Method: http.MethodPost, URL: "http://pay", H2C: true}, KeepAlive: true})
	shop.awaitMoreSuccesses()

	// The old pod keeps serving, but leaves the Service so that chance plays no part.
	added := s.start("pay")
	kubectl("-n", s.name, "label", "pod", old.Name, "app=retired", "--overwrite")
	Eventually(shop.tally).WithTimeout(2 * time.Minute).Should(HaveField("ByPod", HaveKey(added.Name)))
	shop.expectNoFailedCall()
})
