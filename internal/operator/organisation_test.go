package operator_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/operator"
	"github.com/breakwater-dev/breakwater/test/controlplane"
)

func objectOf(kind, namespace, name, spec string) *unstructured.Unstructured {
	GinkgoHelper()
	object := policyObject(name, spec)
	object.SetKind(kind)
	object.SetNamespace(namespace)
	return object
}

// writeObject creates an object or replaces its spec, and deletes it after the spec.
func writeObject(object *unstructured.Unstructured) *unstructured.Unstructured {
	GinkgoHelper()
	Expect(api.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test"))).To(Succeed())
	DeferCleanup(func() error { return client.IgnoreNotFound(api.Delete(ctx, object)) })
	return object
}

// writeLedger writes the ServicePolicy of the Service "ledger".
func writeLedger(namespace, spec string) *unstructured.Unstructured {
	GinkgoHelper()
	return writeObject(objectOf(v1alpha1.ServicePolicyKind, namespace, "ledger", spec))
}

// writeDefaults writes defaults for the namespaces that joinTeam labels. They are named as the spec's namespace.
func writeDefaults(defaults string) *unstructured.Unstructured {
	GinkgoHelper()
	return writeObject(objectOf(v1alpha1.DefaultsKind, "", namespace, `{namespaceSelector: {matchLabels: {team: `+namespace+`}}, defaults: `+defaults+`}`))
}

func joinTeam(name string) {
	GinkgoHelper()
	mergePatch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, `metadata: {labels: {team: %s}}`, namespace)
}

// createServiceIn takes the Service's spec in YAML.
func createServiceIn(namespace, name, spec string) *corev1.Service {
	GinkgoHelper()
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: fromYAML[corev1.ServiceSpec](spec)}
	Expect(api.Create(ctx, service)).To(Succeed())
	return service
}

const port80 = `ports: [{port: 80}]`

func callingLedger(namespace string) string {
	return "selector: {}\ndependencies:\n- {name: ledger, service: {name: ledger, namespace: " + namespace + "}, port: 80}\n"
}

// discovered polls those of the agent's first policy.
func (a *agent) discovered() []agentconfig.Dependency {
	if policies := a.Policies(); len(policies) > 0 {
		return policies[0].Discovered
	}
	return nil
}

// called makes the agent report these dependencies of its first policy, and no others.
func (a *agent) called(deps ...agentconfig.DependencyState) {
	a.Report(func(s *agentconfig.State) {
		if len(s.Policies) > 0 {
			s.Policies[0].Dependencies = deps
		}
	})
}

func inState(name string, state agentconfig.BreakerState) agentconfig.DependencyState {
	return agentconfig.DependencyState{Name: name, Breaker: state, Enforcement: agentconfig.EnforcementRequests}
}

func attempts(count int) OmegaMatcher { return HaveField("Rules.Retry.MaxAttempts", count) }

func named(name string) OmegaMatcher { return HaveField("Name", name) }

// reconciles returns how often policies have been reconciled, once that has stopped rising.
func reconciles() int {
	GinkgoHelper()
	counter := regexp.MustCompile(`controller_runtime_reconcile_time_seconds_count{controller="resiliencepolicy"} (\d+)`)
	var now, before int
	Eventually(func() bool {
		before = now
		now = must(strconv.Atoi(counter.FindStringSubmatch(metricsOf(primary))[1]))
		return now == before
	}).WithPolling(1200 * time.Millisecond).Should(BeTrue())
	return now
}

var _ = Describe("An organisation's layers", func() {
	var billing string
	var ledger *corev1.Service
	BeforeEach(func() {
		billing = must(plane.CreateNamespace(ctx, nil))
		ledger = createServiceIn(billing, "ledger", port80)
	})

	DescribeTable("give a ServicePolicy's rules and overrides to a caller in another namespace", func(spec string) {
		apply("checkout", strings.ReplaceAll(spec, "BILLING", billing))
		agent := connect(run(checkoutPod("one")))
		only := func() []agentconfig.Dependency {
			for _, p := range agent.Policies() {
				return slices.Concat(p.Dependencies, p.Discovered)
			}
			return nil
		}
		Eventually(only).Should(ConsistOf(attempts(3)))
		writeLedger(billing, `retry: {maxAttempts: 5}`)
		Eventually(only).Should(ConsistOf(attempts(5)))
		owner := writeLedger(billing, `retry: {maxAttempts: 6}`)
		Eventually(only).Should(ConsistOf(attempts(6)))

		mergePatch(owner, `metadata: {annotations: {override.breakwater.dev/all: "Open until %s"}}`, time.Now().Add(6*time.Second).Format(time.RFC3339))
		Eventually(only).Should(ConsistOf(HaveField("Override", HaveValue(HaveField("State", agentconfig.OverrideOpen)))))
		Eventually(policy("checkout")).Should(notBeEnforced(v1alpha1.ReasonOverridden, "ServicePolicy "+billing+"/ledger"))
		Eventually(only).Should(ConsistOf(HaveField("Override", BeNil())))

		Expect(api.Delete(ctx, owner)).To(Succeed())
		Eventually(only).Should(ConsistOf(attempts(3)))
	},
		Entry("that names the Service", callingLedger("BILLING")),
		Entry("that writes its DNS name", withDependencies(`{name: ledger, host: Ledger.BILLING.svc.cluster.local, port: 80}`)),
		Entry("that discovers it", `{selector: {}, allServices: {namespaces: [BILLING]}}`),
	)

	It("give an owner's override to a caller whose spec is invalid and no longer names the Service, also after a restart", func() {
		apply("checkout", callingLedger(billing))
		pod := run(checkoutPod("one"))
		apply("checkout", sameTargetTwice)
		owner := writeLedger(billing, `{}`)
		mergePatch(owner, `metadata: {annotations: {override.breakwater.dev/all: "Open until 2999-01-01T00:00:00Z"}}`)
		primary.stop()
		primary.start()
		agent := connect(pod)
		Eventually(agent.dependency).Should(HaveField("Override", HaveValue(HaveField("State", agentconfig.OverrideOpen))))
		mergePatch(owner, `metadata: {annotations: null}`)
		Eventually(agent.dependency).Should(HaveField("Override", BeNil()))
	})

	It("follow ResilienceDefaults, their selector and the namespace's labels", func() {
		_, agent := protect()
		writeDefaults(`{retry: {maxAttempts: 5}}`)
		Consistently(agent.dependency, 300*time.Millisecond).Should(attempts(3))
		joinTeam(namespace)
		Eventually(agent.dependency).Should(attempts(5))
		defaults := writeDefaults(`{retry: {maxAttempts: 6}}`)
		Eventually(agent.dependency).Should(attempts(6))
		mergePatch(defaults, `spec: {namespaceSelector: {matchLabels: {team: another}}}`)
		Eventually(agent.dependency).Should(attempts(3))
		mergePatch(defaults, `spec: {namespaceSelector: null}`)
		Eventually(agent.dependency).Should(attempts(6))
		Expect(api.Delete(ctx, defaults)).To(Succeed())
		Eventually(agent.dependency).Should(attempts(3))
	})

	It("reach many policies at once, and their ConfigMaps after", func() {
		joinTeam(namespace)
		const many = 40
		for i := range many {
			write(fmt.Sprint("app-", i), withDependencies(fmt.Sprintf(`{name: a, host: host-%d.test, port: 80}`, i)))
		}
		agent := connect(run(checkoutPod("one")))
		Eventually(agent.Policies).Should(HaveLen(many))
		writeDefaults(`{retry: {maxAttempts: 5}}`)
		updated := HaveField("Dependencies", ConsistOf(attempts(5)))
		Eventually(agent.Policies).Should(HaveEach(updated))
		for i := range many {
			Eventually(policy(fmt.Sprint("app-", i))).Should(HaveField("Status.Pods", HaveValue(HaveField("Current", int32(1)))))
			Eventually(renderedIn).WithArguments(fmt.Sprint("app-", i)).Should(updated)
		}
	})

	It("wake no policy that a change does not concern", func() {
		joinTeam(namespace)
		owner, defaults := writeLedger(billing, `{}`), writeDefaults(`{}`)
		apply("checkout", callingLedger(billing))
		apply("tagged", `{selector: {}, allServices: {namespaces: [`+billing+`], selector: {matchLabels: {tag: some}}}}`)
		before := reconciles()

		for _, object := range []client.Object{owner, defaults} {
			Expect(api.Status().Patch(ctx, object, client.RawPatch("application/merge-patch+json", []byte(`{"status":{"observedGeneration":77}}`)))).To(Succeed())
		}
		for _, object := range []client.Object{ledger, owner, defaults} {
			mergePatch(object, `metadata: {annotations: {note: unread}}`)
		}
		createServiceIn(billing, "other", port80)
		writeObject(objectOf(v1alpha1.ServicePolicyKind, billing, "other", `retry: {maxAttempts: 5}`))
		writeObject(objectOf(v1alpha1.DefaultsKind, "", billing, `namespaceSelector: {matchLabels: {team: another}}`))
		joinTeam(billing)
		Expect(reconciles()).To(Equal(before))

		writeLedger(billing, `retry: {maxAttempts: 5}`)
		Eventually(reconciles).Should(BeNumerically(">", before))
	})

	It("are done without while their CRDs or the rights to them are missing, and picked up with no restart", func() {
		role := &rbacv1.ClusterRole{}
		Expect(api.Get(ctx, client.ObjectKey{Name: operator.Name}, role)).To(Succeed())
		shipped := role.DeepCopy().Rules
		install := func() {
			must(plane.Kubectl("apply", "-k", controlplane.Path("config/crd")))
			must(plane.Kubectl("wait", "--for=condition=Established", "crd", "--all"))
		}
		grant := func() {
			role.Rules = shipped
			Expect(api.Update(ctx, role)).To(Succeed())
		}
		DeferCleanup(install)
		DeferCleanup(grant)
		primary.stop()
		must(plane.Kubectl("delete", "crd", "servicepolicies.breakwater.dev", "resiliencedefaults.breakwater.dev"))
		// ResilienceDefaults are then not found, and the others forbidden.
		for i := range role.Rules {
			role.Rules[i].Resources = slices.DeleteFunc(role.Rules[i].Resources, func(resource string) bool {
				return resource == "servicepolicies" || resource == "validatingwebhookconfigurations"
			})
		}
		Expect(api.Update(ctx, role)).To(Succeed())
		primary.start()

		joinTeam(namespace)
		apply("checkout", callingLedger(billing))
		pod := run(checkoutPod("one"))
		Expect(initNames(pod)).NotTo(BeEmpty())
		agent := connect(pod)
		Eventually(policy("checkout")).Should(beEnforced())

		install()
		grant()
		writeLedger(billing, `retry: {maxAttempts: 5}`)
		writeDefaults(`{bulkhead: {maxConcurrent: 7}}`)
		Eventually(agent.dependency, 2*time.Minute).Should(And(attempts(5), HaveField("Bulkhead.MaxConcurrent", 7)))
	})
})

var _ = Describe("allServices", func() {
	It("follows Services as they come, change and go, with their labels, age and hints", func() {
		apply("checkout", `{selector: {}, allServices: {selector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}}}`)
		agent := connect(run(checkoutPod("one")))
		older := createServiceIn(namespace, "web", port80)
		Eventually(agent.discovered).Should(HaveExactElements(named("web.80")))
		time.Sleep(time.Second) // the grain of a creationTimestamp
		newer := createServiceIn(namespace, "db", `ports: [{name: redis, port: 1}, {name: b, port: 2, appProtocol: postgresql}, {name: c, port: 3}]`)
		Eventually(agent.discovered).Should(HaveExactElements(named("web.80"), HaveField("TCP", true), HaveField("TCP", true), HaveField("TCP", false)))
		mergePatch(newer, `metadata: {labels: {skip: this}}`)
		Eventually(agent.discovered).Should(HaveExactElements(named("web.80")))
		Expect(api.Delete(ctx, older)).To(Succeed())
		Eventually(agent.discovered).Should(BeEmpty())
	})

	It("leaves out the API server and the operator", func() {
		createServiceIn(namespace, "web", port80)
		apply("checkout", `{selector: {}, allServices: {namespaces: [default, `+controlplane.Namespace+`, `+namespace+`]}}`)
		Expect(renderedIn("checkout").Discovered).To(ConsistOf(named("web.80")))
	})

	It("lists in status only what has been called, and of too many the worst", func() {
		long := strings.Repeat("x", 63)
		createServiceIn(namespace, long, `ports: [`+repeated(150, `{name: p%[1]d, port: 1%03[1]d}`)+`]`)
		apply("checkout", `{selector: {}, allServices: {}}`)
		agent := connect(run(checkoutPod("one")))
		agent.called()
		Eventually(policy("checkout")).Should(And(beEnforced(), HaveField("Status.Dependencies", BeEmpty())))

		agent.called(inState(long+".1007", agentconfig.BreakerClosed), inState("unheard-of.80", agentconfig.BreakerOpen))
		Eventually(policy("checkout")).Should(HaveField("Status.Dependencies", ConsistOf(named(long+".1007"))))

		var all []agentconfig.DependencyState
		for port := 1000; port < 1149; port++ {
			all = append(all, inState(fmt.Sprint(long, ".", port), agentconfig.BreakerClosed))
		}
		agent.called(append(all, inState(long+".1149", agentconfig.BreakerOpen))...)
		Eventually(policy("checkout")).Should(And(HaveField("Status.Dependencies", HaveLen(100)), HaveField("Status.Open", long+".1149")))
	})

	It("opens a fleet's breakers and obeys an override", func() {
		createServiceIn(namespace, "ledger", port80)
		apply("checkout", `{selector: {}, allServices: {}, defaults: {circuitBreaker: {scope: Fleet}}}`)
		var agents []*agent
		for _, name := range []string{"a", "b", "c"} {
			pod := checkoutPod(name)
			pod.Spec.NodeName = name
			agents = append(agents, connect(run(pod)))
		}
		Eventually(policy("checkout")).Should(HaveField("Status.Agents", "3/3"))
		tripped := inState("ledger.80", agentconfig.BreakerOpen)
		tripped.Fleet = &agentconfig.Ballot{Open: true, Tripped: true}
		agents[1].called(tripped)
		agents[2].called(tripped)
		Eventually(agents[0].Guidance).WithArguments("ledger.80").Should(HaveField("Fleet", HaveValue(HaveField("Episode", Not(BeZero())))))

		mergePatch(policy("checkout")(), `metadata: {annotations: {override.breakwater.dev/ledger.80: "Closed until 2999-01-01T00:00:00Z"}}`)
		Eventually(agents[0].discovered).Should(ConsistOf(HaveField("Override", HaveValue(HaveField("State", agentconfig.OverrideClosed)))))
	})
})

var _ = DescribeTable("A policy that changes less than it seems to says so", func(spec, reason, cure string) {
	apply("checkout", spec)
	Expect(policy("checkout")()).To(notBeEnforced(reason, cure), "even with no pod")
	connect(run(checkoutPod("one")))
	Eventually(policy("checkout")).Should(And(HaveField("Status.Agents", "1/1"), notBeEnforced(reason, cure)))
},
	Entry("with only defaults", `{selector: {}, defaults: {timeouts: {total: 1s}}}`, v1alpha1.ReasonNoDependencies, "allServices: {}"),
	Entry("with a star in a prefix", withFields(`routes: [{name: r, match: {pathPrefix: /api/*}}]`), v1alpha1.ReasonRulesInactive, "a prefix needs no *"),
	Entry("with a name in a prefix", withFields(`routes: [{name: r, match: {pathPrefix: "/api/{id}"}}]`), v1alpha1.ReasonRulesInactive, "write it as path"),
)
