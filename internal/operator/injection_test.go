package operator_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/injector"
)

// dryRun returns the pod as the API server would store it.
func dryRun(pod *corev1.Pod) *corev1.Pod {
	GinkgoHelper()
	Expect(api.Create(ctx, pod, client.DryRunAll)).To(Succeed())
	return pod
}

func initNames(pod *corev1.Pod) (names []string) {
	for _, container := range pod.Spec.InitContainers {
		names = append(names, container.Name)
	}
	return names
}

func fromYAML[T any](text string) (value T) {
	GinkgoHelper()
	Expect(yaml.UnmarshalStrict([]byte(text), &value)).To(Succeed())
	return value
}

const restrictedPod = `
securityContext: {runAsNonRoot: true, runAsUser: 1000680000, seccompProfile: {type: RuntimeDefault}}
containers:
- {name: app, image: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}
`

var _ = Describe("Injection", func() {
	It("adds one agent after the pod's own init containers, without the pod's API token", func() {
		apply("checkout", payments+"- {name: bank, host: bank.test, port: 443, localPort: 9001, tls: {caSecret: bank, clientCertSecret: bank}}")
		pod := checkoutPod("one")
		pod.Spec.InitContainers = []corev1.Container{{Name: "migrate", Image: "app"}}
		Expect(initNames(dryRun(pod))).To(Equal([]string{"migrate", injector.CaptureContainer, injector.AgentContainer}))
		apiToken := ContainElement(HaveField("Name", HavePrefix("kube-api-access")))
		Expect(pod.Spec.Containers[0].VolumeMounts).To(apiToken)
		Expect(pod.Spec.InitContainers[1:]).To(HaveEach(HaveField("VolumeMounts", Not(apiToken))))

		again := checkoutPod("copy")
		again.Annotations, again.Spec = pod.Annotations, *pod.Spec.DeepCopy()
		Expect(dryRun(again).Spec).To(Equal(pod.Spec))
	})

	It("leaves other pods alone, and says why if the policy selects them", func() {
		apply("checkout", payments)
		unselected, optedOut, hostNetwork := checkoutPod("unselected"), checkoutPod("opted-out"), checkoutPod("host")
		unselected.Labels, optedOut.Labels[v1alpha1.InjectKey], hostNetwork.Spec.HostNetwork = nil, "false", true
		for _, pod := range []*corev1.Pod{unselected, optedOut, hostNetwork} {
			Expect(run(pod).Spec.InitContainers).To(BeEmpty())
		}
		Eventually(policy("checkout")).Should(And(HaveField("Status.Agents", "0/1"), notBeEnforced(v1alpha1.ReasonPodsExcluded, "node's network")))
	})

	It("lets pods start under Pod Security restricted with no warning: for the node installer, or with Proxy", func() {
		namespace = must(plane.CreateNamespace(ctx, map[string]string{
			"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted",
		}))
		apply("checkout", payments)
		pod := checkoutPod("one")
		pod.Spec = fromYAML[corev1.PodSpec](restrictedPod)
		Expect(initNames(run(pod))).To(Equal([]string{injector.AgentContainer}))

		apply("checkout", payments+"agent: {capture: Proxy}")
		overrides := must(yaml.YAMLToJSON([]byte(restrictedPod)))
		Expect(plane.Kubectl("run", "two", "-n", namespace, "--image=app", "--labels=app=checkout",
			`--overrides={"spec":`+string(overrides)+`}`)).To(Equal("pod/two created\n"))
		two := get("two", &corev1.Pod{})
		Expect(two.Spec.InitContainers).To(ConsistOf(And(HaveField("Name", injector.AgentContainer), HaveField("SecurityContext.RunAsUser", BeNil()))))
		Expect(two.Spec.Containers[0].Env).To(ContainElement(corev1.EnvVar{Name: "HTTP_PROXY", Value: "http://127.0.0.1:14301"}))
	})

	It("keeps the agent in the namespace's range of UIDs, where OpenShift would refuse any other", func() {
		namespace = must(plane.CreateNamespace(ctx, map[string]string{"pod-security.kubernetes.io/enforce": "baseline"}))
		mergePatch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, `metadata: {annotations: {%s: 1000680000/10000}}`, injector.UIDRangeAnnotation)
		apply("checkout", payments)
		Eventually(func() []corev1.Container { return dryRun(checkoutPod("one")).Spec.InitContainers }).Should(
			ConsistOf(HaveField("SecurityContext.RunAsUser", HaveValue(BeEquivalentTo(1000680001)))))
	})

	admitted := func() {
		GinkgoHelper()
		apply("checkout", payments)
		Eventually(func(g Gomega) {
			pod := checkoutPod("one")
			pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse("200m"), "memory": resource.MustParse("100Mi")}
			g.Expect(api.Create(ctx, pod, client.DryRunAll)).To(Succeed())
			g.Expect(injector.Injected(pod)).To(BeTrue())
		}).Should(Succeed())
	}

	It("satisfies a ResourceQuota on limits", func() {
		quota := &corev1.ResourceQuota{ObjectMeta: objectMeta("quota")}
		quota.Spec.Hard = fromYAML[corev1.ResourceList](`{limits.cpu: 4, limits.memory: 4Gi, requests.cpu: 4, requests.memory: 4Gi}`)
		Expect(api.Create(ctx, quota)).To(Succeed())
		quota.Status = corev1.ResourceQuotaStatus{
			Hard: quota.Spec.Hard, Used: fromYAML[corev1.ResourceList](`{limits.cpu: 0, limits.memory: 0, requests.cpu: 0, requests.memory: 0}`),
		}
		Expect(api.Status().Update(ctx, quota)).To(Succeed())
		Eventually(func() error { return api.Create(ctx, checkoutPod("unlimited"), client.DryRunAll) }).Should(MatchError(ContainSubstring("must specify limits.cpu")))
		admitted()
	})

	DescribeTable("satisfies a LimitRange",
		func(item string) {
			limits := &corev1.LimitRange{ObjectMeta: objectMeta("limits")}
			limits.Spec.Limits = []corev1.LimitRangeItem{fromYAML[corev1.LimitRangeItem]("type: Container\n" + item)}
			Expect(api.Create(ctx, limits)).To(Succeed())
			admitted()
		},
		Entry("with bounds", "min: {cpu: 100m, memory: 64Mi}\nmax: {cpu: 500m, memory: 100Mi}"),
		Entry("with ratios", "maxLimitRequestRatio: {cpu: 3, memory: 1500m}"),
		Entry("with a tiny default", "default: {cpu: 5m}"),
	)

	It("skips resources that the API server would refuse, and reports it", func() {
		apply("checkout", payments+"agent: {resources: {requests: {memory: 1Gi}, limits: {memory: 64Mi}}}")
		connect(run(checkoutPod("one")))
		Eventually(policy("checkout")).Should(notBeEnforced(v1alpha1.ReasonResourcesSkipped, "1Gi exceeds the limit 64Mi"))
	})

	It("lets pods start with the operator down, and counts them afterwards", func() {
		protect()
		primary.stop()
		Expect(run(checkoutPod("two")).Spec.InitContainers).To(BeEmpty())
		write("unseen", payments)
		Expect(gitOpsStatus("unseen")()).To(BeEquivalentTo("InProgress"))
		primary.start()
		Eventually(policy("checkout")).Should(And(HaveField("Status.Agents", "1/2"), notBeEnforced(v1alpha1.ReasonPodsNeedRestart, "pod two")))
	})
})
