//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

// rolloutLoads are the ways in which apps call a headless Service, "web" or "rpc".
var rolloutLoads = []remote.StartLoad{
	{Name: "HTTP/1.1 GET", Call: remote.Call{URL: "http://web:8080"}, KeepAlive: true},
	// Slowly, since a POST that crosses the server's close is lost with no agent too.
	{Name: "HTTP/1.1 POST", Call: remote.Call{Method: http.MethodPost, URL: "http://web:8080"}, KeepAlive: true, Pause: 500 * time.Millisecond},
	{Name: "HTTP/1.1 POST on new connections", Call: remote.Call{Method: http.MethodPost, URL: "http://web:8080"}},
	{Name: "h2c POST", Call: remote.Call{Method: http.MethodPost, URL: "http://web:8080", H2C: true}, KeepAlive: true},
	{Name: "gRPC to every pod", GRPCTarget: "dns:///rpc:9090"},
	{Name: "gRPC to one pod", GRPCTarget: "passthrough:///rpc:9090"},
}

// podsOf returns the pods of an app that have not been deleted.
func (s sandbox) podsOf(app string) []corev1.Pod {
	GinkgoHelper()
	var pods corev1.PodList
	Expect(cluster.List(ctx, &pods, client.InNamespace(s.name), client.MatchingLabels{"app": app})).To(Succeed())
	return slices.DeleteFunc(pods.Items, func(p corev1.Pod) bool { return p.DeletionTimestamp != nil })
}

// awaitCaptured waits until the pod's new connections to both ports of a server go through its agent.
func (p pod) awaitCaptured(server corev1.Pod) {
	GinkgoHelper()
	for _, port := range []int{remote.HTTPPort, remote.GRPCPort} {
		dial := remote.Dial{Address: net.JoinHostPort(server.Status.PodIP, fmt.Sprint(port))}
		Eventually(func() remote.Connection { return ask(p, dial) }).Should(HaveField("Captured", true))
	}
}

// awaitAnswers waits until one of the servers has answered each of the pod's loads.
func (p pod) awaitAnswers(loads []remote.StartLoad, servers ...corev1.Pod) {
	GinkgoHelper()
	var names []string
	for _, server := range servers {
		names = append(names, server.Name)
	}
	for _, load := range loads {
		Eventually(func() remote.Tally { return ask(p, remote.ReadLoad{Name: load.Name}) }).
			Should(HaveField("ByPod", HaveKey(BeElementOf(names))), "%s from %s", load.Name, p.Name)
	}
}

var _ = It("loses no more calls than no agent while the pods of headless HTTP and gRPC Services are rolled", func() {
	const dependencies = `dependencies: [{name: web, service: {name: web}, port: 8080}, {name: rpc, service: {name: rpc}, port: 9090}]`
	s := newSandbox()
	s.expose("web", "pay", headless)
	s.expose("rpc", "pay", headless)
	s.deploy("pay")
	before := s.podsOf("pay")
	direct := s.start("plain")
	direct.awaitReachable("http://web:8080")
	direct.awaitReachable("http://rpc:8080")
	s.protect("audit", "mode: Observe, "+dependencies)
	protected := map[string]pod{"Observe": s.start("audit"), "Enforce": s.caller(dependencies)}
	for _, p := range protected {
		for _, server := range before {
			p.awaitCaptured(server)
		}
	}
	callers := []pod{direct, protected["Enforce"], protected["Observe"]}
	for _, p := range callers {
		for _, load := range rolloutLoads {
			ask(p, load)
		}
		p.awaitAnswers(rolloutLoads, before...)
	}

	s.roll("pay")
	after := s.podsOf("pay")
	for _, p := range callers {
		p.awaitAnswers(rolloutLoads, after...)
	}

	for _, load := range rolloutLoads {
		stop := remote.ReadLoad{Name: load.Name, Stop: true}
		baseline := ask(direct, stop)
		for mode, p := range protected {
			tally := ask(p, stop)
			GinkgoWriter.Printf("%s: %d of %d lost direct, %d of %d under %s\n", load.Name, len(baseline.Failures), baseline.Calls, len(tally.Failures), tally.Calls, mode)
			Expect(len(tally.Failures)).To(BeNumerically("<=", len(baseline.Failures)), "%s under %s lost %+v", load.Name, mode, tally.Failures)
		}
	}
})

var _ = It("lets kept connections follow a name that moves after its address is gone and the breaker has opened", func() {
	const dependencies = `dependencies: [{name: web, host: api.test, port: 8080}, {name: rpc, host: api.test, port: 9090}]`
	loads := []remote.StartLoad{
		{Name: "HTTP/1.1", Call: remote.Call{URL: "http://api.test:8080"}, KeepAlive: true},
		{Name: "h2c", Call: remote.Call{URL: "http://api.test:8080", H2C: true}, KeepAlive: true},
		{Name: "gRPC", GRPCTarget: "passthrough:///api.test:9090"},
	}
	s := newSandbox()
	before, after := s.start("before"), s.start("after")
	dns, askingDNS := s.withNameServer(before.Status.PodIP)
	s.protect("audit", "mode: Observe, "+dependencies)
	direct, audit, shop := s.start("plain", askingDNS), s.start("audit", askingDNS), s.caller(dependencies, askingDNS)
	audit.awaitCaptured(*before.Pod)
	shop.awaitCaptured(*before.Pod)
	callers := []pod{direct, shop, audit}
	for _, p := range callers {
		for _, load := range loads {
			ask(p, load)
		}
		p.awaitAnswers(loads, *before.Pod)
	}

	before.remove()
	s.awaitStatus("shop", haveBreaker("web", v1alpha1.BreakerOpen))
	dns.setDNS(after.Status.PodIP)
	for _, p := range callers {
		p.awaitAnswers(loads, *after.Pod)
	}
})
