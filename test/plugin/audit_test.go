package plugin_test

import (
	"log/slog"
	"net/netip"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/internal/agent/source"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin"
	"github.com/breakwater-dev/breakwater/test/controlplane"
)

// An agent outside a pod does not audit, so these specs dictate its findings.
var _ = Describe("With an agent that audits", func() {
	const (
		header = "apiVersion: breakwater.dev/v1alpha1\nkind: ResiliencePolicy\nmetadata: {name: checkout}\nspec:\n  selector: {matchLabels: {app: checkout}}\n"
		named  = header + "  dependencies:\n  - {name: stock, host: stock.test, port: 80}\n  - {name: pay, host: pay.test, port: 80}\n"
	)
	start := func(manifest string) *controlplane.Agent {
		apply(manifest)
		pod := must(cluster.RunPod(ctx, namespace, "checkout-0", "checkout"))
		agent := &controlplane.Agent{}
		options := source.Options{Operator: cluster.Options.StreamListen, OperatorCA: must(cluster.OperatorCA(ctx))}
		Expect(agent.Start(options, GinkgoT().TempDir(), must(cluster.Token(ctx, pod, agentconfig.TokenAudience)), slog.New(slog.DiscardHandler))).To(Succeed())
		DeferCleanup(agent.Stop)
		Eventually(run).WithArguments("status --check").Should(show("1/1 agents"))
		return agent
	}
	clusterIP := func(namespace, name string) string {
		Expect(cluster.Apply(namespace, `{apiVersion: v1, kind: Service, metadata: {name: "`+name+`"}, spec: {ports: [{port: 80}]}}`)).To(Succeed())
		service := &corev1.Service{}
		Expect(cluster.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, service)).To(Succeed())
		return service.Spec.ClusterIP
	}
	BeforeEach(newNamespace)

	DescribeTable("discover prints YAML that the API server takes when it is pasted", func(manifest string, before int) {
		elsewhere := must(cluster.CreateNamespace(ctx, nil))
		audit := &agentconfig.Audit{}
		for _, host := range []string{clusterIP(namespace, "stock"), clusterIP(elsewhere, "stock"), clusterIP(namespace, "no"), clusterIP(namespace, "all"), "192.0.2.1", "2001:db8::"} {
			audit.Unprotected = append(audit.Unprotected, netip.AddrPortFrom(netip.MustParseAddr(host), 80))
		}
		agent := start(manifest)
		Expect(run("discover")).To(And(show(`^$`), HaveField("Err", ContainSubstring("no agent reports a connection with no rule"))))

		agent.Report(func(s *agentconfig.State) { s.Audit = audit })
		Eventually(run).WithArguments("status --check").Should(show(`Unprotected .*discover checkout`, `stock\.`+elsewhere+`:80`, `192.0.2.1:80, \[2001:db8::\]:80\n`))
		var printed strings.Builder
		Expect(plugin.Run(ctx, commandLine("discover checkout"), nil, &printed, GinkgoWriter)).To(BeZero())
		GinkgoWriter.Print(&printed)
		apply(manifest + printed.String())
		Expect(stored("checkout").Spec.Dependencies).To(And(HaveLen(before+6), ContainElements(
			HaveField("Host", "2001:db8::"), HaveField("Name", BeEquivalentTo("no")), HaveField("Name", BeEquivalentTo("all-80")))))
		Eventually(run).WithArguments("status --check").Should(show("ready, enforced"))
		Expect(run("discover -o json")).To(show(`^\[\]\n$`))
	},
		Entry("below other dependencies", named, 2),
		Entry("into a policy that has none", header+"  allServices: {selector: {matchLabels: {none: none}}}\n", 0),
	)

	It("open --wait and status tell of calls that go around the agent", func() {
		start(named).Report(func(s *agentconfig.State) {
			s.Audit = &agentconfig.Audit{Direct: []agentconfig.DirectCalls{{Policy: "checkout", Dependency: "pay", Cause: agentconfig.DirectIgnoresProxy}}}
			s.Policies[0].Dependencies[1].Enforcement = agentconfig.EnforcementNone
		})
		Eventually(run).WithArguments("status").Should(show(`Not enforced \(CallsGoAround\)`, `calls to pay go around the agent`))
		for _, subject := range []string{"pay", "all"} {
			Expect(run("open checkout " + subject + " --wait")).To(And(failWith("calls to pay go around them"), HaveField("Out", Not(ContainSubstring("In effect")))))
		}
		for _, words := range []string{"open checkout stock", "bypass checkout pay", "reset checkout pay"} {
			Expect(run(words+" --wait")).To(show("In effect in 1 of 1 pods"), words)
		}
	})
})
