//go:build e2e

package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

var _ = It("lists a Service with no rule, and is not Enforced for it until an open gRPC channel reconnects", func() {
	const policy = `apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  dependencies:
  - {name: pay, service: {name: pay}, port: 80}
`
	s := newSandbox()
	s.expose("ledger", "pay", func(spec *corev1.ServiceSpec) { spec.Ports = []corev1.ServicePort{{Port: remote.GRPCPort}} })
	s.dependency("pay")
	shop := s.caller(payments)
	shop.startLoad("http://pay")
	channel := remote.StartLoad{Name: "channel", GRPCTarget: fmt.Sprint("ledger:", remote.GRPCPort)}
	ask(shop, channel)

	// The agent's stream, its diverted calls and the suite's inbound ones are not listed.
	s.awaitStatus("shop", HaveField("Unprotected", ConsistOf(
		v1alpha1.UnprotectedTarget{Service: &v1alpha1.ServiceReference{Name: "ledger", Namespace: s.name}, Port: remote.GRPCPort})))
	s.awaitEnforced()

	By("pasting what discover prints")
	s.apply(policy + s.plugin("discover", "shop"))
	s.awaitCondition("shop", v1alpha1.ConditionEnforced, v1alpha1.ReasonCallsGoAround)
	s.awaitStatus("shop", HaveField("Unprotected", BeEmpty()))
	out, err := run("", "kubectl", "breakwater", "close", "shop", "ledger", "--wait", "-n", s.name)
	Expect(err).To(HaveOccurred())
	Expect(out).To(And(ContainSubstring("calls to ledger go around"), Not(ContainSubstring("In effect"))))
	s.plugin("reset", "shop", "ledger")

	By("reconnecting")
	ask(shop, remote.ReadLoad{Name: channel.Name, Stop: true})
	ask(shop, channel)
	s.awaitEnforced()
	shop.expectNoFailedCall()
})
