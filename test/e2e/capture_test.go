//go:build e2e

package e2e

import (
	"net"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

var _ = It("refuses connect while a TCP dependency is down, so that the client's own failover works, and shows it as open", func() {
	s := newSandbox()
	db := s.dependency("db")
	shop := s.caller(`dependencies: [{name: db, service: {name: db}, port: 9000, protocol: TCP}]`)
	Expect(shop.dial("db:9000")).To(Equal(remote.Connection{Captured: true, Greeting: db.Name}))

	db.remove()
	Eventually(shop.dial).WithArguments("db:9000").Should(HaveField("Refused", true))
	s.awaitStatus("shop", haveBreaker("db", v1alpha1.BreakerOpen))
	Expect(s.policyTable()).To(MatchRegexp(`\nshop +True +True +1/1 +db +\w+\n`))
	Expect(s.plugin("status")).To(And(MatchRegexp(`\n +db .* Open +1/1 `), ContainSubstring("it accepts no connections")))
	Expect(shop.metrics()).To(ContainSubstring(`breakwater_breaker_state{dependency="db",policy="shop"} 2`))

	db = s.start("db")
	Eventually(shop.dial).WithArguments("db:9000").Should(Equal(remote.Connection{Captured: true, Greeting: db.Name}))
	s.awaitStatus("shop", haveBreaker("db", v1alpha1.BreakerClosed), HaveField("Open", ""))
})

var _ = DescribeTable("A connection to a pod that has left a headless TCP Service leaves the live pod working",
	func(strategy v1alpha1.BreakerStrategy) {
		s := newSandbox()
		s.expose("db", "db", headless)
		members := s.startAll("db", 2)
		live, gone := members[0], members[1]
		shop := s.caller(`dependencies: [{name: db, service: {name: db}, port: 9000, protocol: TCP, circuitBreaker: {strategy: ` + string(strategy) + `}}]`)
		address := func(p pod) string { return net.JoinHostPort(p.Status.PodIP, "9000") }
		for _, p := range members {
			Eventually(shop.dial).WithArguments(address(p)).Should(Equal(remote.Connection{Captured: true, Greeting: p.Name}))
		}

		gone.remove()
		Expect(shop.dial(address(gone))).To(And(HaveField("Captured", true), HaveField("Err", Not(BeEmpty()))))

		// The agent now dials the old address by itself. No success comes between those
		// dials, so they would open a breaker if they counted as calls.
		time.Sleep(20 * time.Second)
		working := Equal(remote.Connection{Captured: true, Greeting: live.Name})
		Consistently(shop.dial).WithArguments(address(live)).WithTimeout(3 * time.Second).Should(working)
		Expect(s.policy("shop")).NotTo(HaveField("Status", haveBreaker("db", v1alpha1.BreakerOpen)))
		Eventually(shop.dial).WithArguments("db:9000").Should(working)
	},
	Entry("with Adaptive breakers", v1alpha1.BreakerAdaptive),
	Entry("with a Classic breaker", v1alpha1.BreakerClassic),
)

var _ = It("takes a wildcard host's whole port, but never the API server or the pod itself", Label("smoke"), func() {
	s := newSandbox()
	s.expose("secure", "pay", func(spec *corev1.ServiceSpec) { spec.Ports[0].Port = 443 })
	server := s.dependency("pay")
	_, askingDNS := s.withNameServer(server.Status.PodIP)
	shop := s.caller(`dependencies: [{name: web, host: "*.shop.test", port: 8080}, {name: secure, host: "*.shop.test", port: 443}]`, askingDNS)

	Expect(shop.flaky("http://eu.shop.test:8080")).To(beRetried())
	Expect(shop.flaky("http://elsewhere.test:8080")).To(beUntouched())
	Expect(ask(shop, remote.Dial{Address: "secure:443"})).To(Equal(remote.Connection{Captured: true}))
	for _, exempt := range []string{"kubernetes.default:443", "127.0.0.1:8080", net.JoinHostPort(shop.Status.PodIP, "8080")} {
		Expect(ask(shop, remote.Dial{Address: exempt})).To(Equal(remote.Connection{}), exempt)
	}

	By("naming the API server outright, which status explains")
	s.apply(policyFor("shop", `dependencies: [{name: api, service: {name: kubernetes, namespace: default}, port: 443, protocol: TCP}]`))
	s.awaitStatus("shop", HaveField("Conditions", ContainElement(HaveField("Message", ContainSubstring("never captured")))))
	Expect(ask(shop, remote.Dial{Address: "kubernetes.default:443"})).To(Equal(remote.Connection{}))
})

var _ = It("passes each call through a mesh's sidecar once, with no loop", Label("dual-stack"), func() {
	s := newSandbox()
	server := s.dependency("pay")
	shop := s.caller(payments, func(p *corev1.Pod) {
		p.Spec.InitContainers = []corev1.Container{{
			Name: "istio-init", Image: appImage, Args: []string{"mesh-init"},
			SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(0)), Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_ADMIN"}}},
		}}
		p.Spec.Containers = append(p.Spec.Containers, corev1.Container{
			Name: "istio-proxy", Image: appImage, Args: []string{"mesh-proxy"},
			SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(remote.MeshUID))},
		})
	})

	Expect(shop.get("http://pay/?id=meshed&fail=1")).To(beRetried())
	Expect(server.arrivals("meshed")).To(Equal(2))
	// The failed attempt's connection is retired, so each attempt has one.
	Eventually(shop.log).WithArguments("istio-proxy").Should(WithTransform(func(log string) int { return strings.Count(log, ":80\n") }, Equal(2)))
})

var _ = It("starts a pod whose rules cannot be installed, and says so", func() {
	s := newSandbox()
	s.dependency("pay")
	s.protect("shop", payments)

	// As if an admission engine had taken the capability away.
	injected := s.admitted("shop")
	injected.Spec.InitContainers[0].SecurityContext.Capabilities.Add = nil
	shop := s.start("shop", func(p *corev1.Pod) {
		p.Annotations, p.Labels, p.Spec = injected.Annotations, injected.Labels, injected.Spec
	})

	Expect(shop.log("breakwater-capture")).To(ContainSubstring("NET_ADMIN"))
	s.awaitCondition("shop", v1alpha1.ConditionEnforced, v1alpha1.ReasonCaptureFailed)
	Expect(shop.flaky("http://pay")).To(beUntouched())
})

var _ = Describe("Proxy mode", Label("smoke"), Ordered, ContinueOnFailure, func() {
	const proxy = `agent: {capture: Proxy}, `
	var s sandbox
	var shop, server pod

	BeforeAll(func() {
		s = newLabelledSandbox(restrictedNamespace)
		s.expose("unnamed", "pay")
		server = s.dependency("pay", restricted)
		shop = s.caller(proxy+`dependencies: [
			{name: pay, service: {name: pay}, port: 80, localPort: 9001},
			{name: db, service: {name: pay}, port: 9000, protocol: TCP, localPort: 9002}]`, restricted)
	})

	It("is admitted as restricted with no warning, and runs under an arbitrary UID", func() {
		manifest := s.podOf("shop", restricted)
		manifest.APIVersion, manifest.Kind = "v1", "Pod"
		text, err := yaml.Marshal(manifest)
		Expect(err).NotTo(HaveOccurred())
		Expect(mustRun(string(text), "kubectl", "create", "--dry-run=server", "--warnings-as-errors", "-f", "-", "-o", "jsonpath={.spec.initContainers[*].name}")).
			To(Equal(agentContainer))
		Expect(shop.Spec.InitContainers).To(HaveEach(HaveField("SecurityContext.RunAsUser", Or(BeNil(), Equal(shop.Spec.SecurityContext.RunAsUser)))))
		shop.expectUndisturbed()
	})

	It("protects the calls that the policy names and relays the others", func() {
		Expect(shop.flaky("http://pay")).To(beRetried())
		Expect(shop.flaky("http://unnamed")).To(beUntouched())
	})

	It("serves HTTP, h2c and TCP on local ports", func() {
		Expect(shop.flaky("http://127.0.0.1:9001")).To(beRetried())
		Expect(ask(shop, remote.Call{URL: "http://localhost:9001/?id=h2c&fail=1", H2C: true})).To(beRetried())
		Expect(shop.dial("127.0.0.1:9002")).To(HaveField("Greeting", server.Name))
	})

	It("keeps forwarding a local port that the policy drops, without rules", func() {
		s.protect("shop", proxy+`dependencies: [{name: other, service: {name: unnamed}, port: 80}]`)
		Expect(shop.flaky("http://127.0.0.1:9001")).To(beUntouched())
		Expect(shop.get("http://127.0.0.1:9001")).To(haveStatus(http.StatusOK))
	})
})
