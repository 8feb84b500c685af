package plugin_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/status"
)

var _ = Describe("With no agent", Ordered, ContinueOnFailure, func() {
	shop := policy("web", `dependencies: [{name: orders, service: {name: orders}, port: 80, profile: Internal}]`) +
		policy("orders", `dependencies: [{name: db, host: db.test, port: 5432, protocol: TCP, tier: Critical}]`) +
		"---\n{apiVersion: v1, kind: Service, metadata: {name: orders}, spec: {selector: {app: orders}, ports: [{port: 80}]}}\n"

	BeforeAll(func() {
		newNamespace()
		old := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
		old.Namespace, old.Name, old.Labels = namespace, "web-0", map[string]string{"app": "web"}
		Expect(cluster.ControlPlane.RunPod(ctx, old, old.CreationTimestamp.Time)).To(Succeed())
		apply(shop)
	})

	It("status gives the cure for a pod that is older than its policy", func() {
		Eventually(run).WithArguments("status").Should(show(`Not enforced \(PodsNeedRestart\):\n pod web-0: .*kubectl rollout restart`, `0 of 2 policies are healthy`))
		Expect(run("status web -o yaml")).To(show(`reason: PodsNeedRestart`))
		Expect(decode[status.Report](run("status -A -n elsewhere -o json")).Policies).To(ContainElement(And(HaveField("Namespace", namespace), HaveField("Name", "web"))))
	})

	It("status fails its check where there is no policy", func() {
		Expect(run("status -n elsewhere --check")).To(Equal(result{Err: "No policies in namespace \"elsewhere\".\n", Code: plugin.ExitFindings}))
	})

	It("status -w shows policies come and go", func() {
		watch := follow("status -w")
		Eventually(watch).Should(gbytes.Say(`of 2 policies`))
		apply(policy("brief", ""))
		Eventually(watch).Should(gbytes.Say(`/brief `))
		Expect(cluster.Client.Delete(ctx, stored("brief"))).To(Succeed())
		Eventually(watch).Should(gbytes.Say(`/brief +deleted`))
	})

	It("matrix says the same of a cluster as of its manifests", func() {
		for _, format := range []string{"text", "json", "markdown", "mermaid"} {
			Expect(run("matrix web -o " + format).Code).To(BeZero())
			Expect(run("matrix orders -o " + format)).To(Equal(runWith(shop, "matrix orders -f - -o "+format)))
		}
		Expect(run("matrix")).To(show(`orders orders.\S+:80 Standard 500ms 1s 3s 3 adaptive, half-open at 50% in 10s`, `db db.test:5432 \(TCP\) Critical 2s none 15s 3 adaptive, half-open at 30% in 10s`))
		Expect(run("matrix -o mermaid")).To(show(`n1\["\S+/orders"\]`, `n3 -->\|"orders \(Standard\)"\| n1\n`))
	})

	It("explain knows a Service by its address, and that the pod has no agent", func() {
		service := &corev1.Service{}
		Expect(cluster.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "orders"}, service)).To(Succeed())
		Expect(run("explain web-0 " + service.Spec.ClusterIP)).To(show(`Dependency orders`, `timeouts.response 1s profile Internal`, `Warning: the pod was created without the agent`))
	})

	It("an override outlasts the ways in which GitOps tools apply, under a manager that Flux spares", func() {
		Eventually(run).WithArguments("open web orders").Should(HaveField("Err", ContainSubstring("only 0 of 1 pods have a connected agent")))
		apply(shop)
		apply(shop, "--server-side", "--force-conflicts", "--field-manager", "kustomize-controller")
		web := stored("web")
		Expect(web.Annotations).To(HaveKeyWithValue(v1alpha1.OverridePrefix+"orders", HavePrefix("Open until ")))
		var owners []string
		for _, entry := range web.ManagedFields {
			if strings.Contains(entry.FieldsV1.GetRawString(), v1alpha1.OverridePrefix) {
				owners = append(owners, entry.Manager)
			}
		}
		Expect(owners).To(ConsistOf(Not(HavePrefix("kubectl"))))
	})

	DescribeTable("lint agrees with the API server",
		func(dependency, complaint string) {
			manifest := policy("tried", "dependencies: [{name: a, host: a.test, "+dependency+"}]")
			refusal, linted := cluster.Apply(namespace, manifest, "--dry-run=server", "--validate=strict"), runWith(manifest, "lint -f -")
			if complaint == "" {
				Expect(refusal).To(Succeed())
				Expect(linted).To(show(`1 valid policy, 0 errors`))
				return
			}
			Expect(refusal).To(MatchError(ContainSubstring(complaint)))
			Expect(linted).To(And(HaveField("Code", plugin.ExitFindings), HaveField("Out", ContainSubstring(complaint))))
		},
		Entry("on a good policy", "port: 80", ""),
		Entry("on the schema", "port: 0", "should be greater than or equal to 1"),
		Entry("on a rule", "port: 80, tls: {}", "tls needs localPort"),
		Entry("on gRPC's own spelling", "port: 80, retry: {grpcCodes: [UNAVAILABLE]}", ""),
		Entry("on an unknown field", "port: 80, retries: 3", `unknown field "spec.dependencies[0].retries"`),
	)

	It("the API server says what to write in place of a URL", func() {
		manifest := policy("tried", `dependencies: [{name: a, host: "https://a.test", port: 443}]`)
		Expect(cluster.Apply(namespace, manifest, "--dry-run=server")).To(MatchError(ContainSubstring("takes a name and not a URL")))
	})

	DescribeTable("a mistake is named",
		func(words, message string) { Expect(run(words)).To(failWith(message)) },
		Entry(nil, "status wbe", `no policy named "wbe" in namespace "test-`),
		Entry(nil, "status a,b=c", `no policy named "a,b=c"`),
		Entry(nil, "status -o table", "must be one of text, json, yaml"),
		Entry(nil, "status --context absent", `context "absent" does not exist`),
		Entry(nil, "top web", "no running pod has an agent"),
		Entry(nil, "top --interval 0s", "--interval must be at least"),
		Entry(nil, "recommend web", "no running pod has an agent"),
		Entry(nil, "explain web-9 orders", `pods "web-9" not found`),
		Entry(nil, "open web", "usage: kubectl breakwater open POLICY DEPENDENCY[/ROUTE]|all"),
		Entry(nil, "open web order", `no dependency "order": name one of orders, all`),
		Entry(nil, "reset web order", `no dependency "order"`),
		Entry(nil, "close web all --for -1h", "--for must be at least 1s"),
	)

	DescribeTable("kubectl's completion offers",
		func(want string, args ...string) {
			var out strings.Builder
			line := append([]string{"/bin/kubectl_complete-breakwater", args[0], "--kubeconfig", cluster.Kubeconfig, "-n", namespace}, args[1:]...)
			Expect(plugin.Run(ctx, line, nil, &out, GinkgoWriter)).To(BeZero())
			Expect(out.String()).To(Equal(want + ":4\n"))
		},
		Entry("policies", "orders\nweb\n", "status", ""),
		Entry("dependencies", "db\nall\n", "open", "orders", ""),
		Entry("formats", "markdown\nmermaid\n", "matrix", "-o", "m"),
		Entry("contexts", "gateway\n", "top", "--context", ""),
	)
})
