package operator_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/injector"
)

var _ = Describe("The agent settings of ResilienceDefaults", func() {
	writeAgentDefaults := func(agent string) {
		GinkgoHelper()
		writeObject(objectOf(v1alpha1.DefaultsKind, "", namespace,
			`{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: `+namespace+`}}, agent: `+agent+`}`))
	}
	newPod := func() *corev1.Pod { return dryRun(checkoutPod("new")) }

	It("reach new pods and status, unless a policy writes its own", func() {
		apply("checkout", payments)
		run(checkoutPod("old"))
		writeAgentDefaults(`{capture: Proxy, resources: {limits: {memory: 200Mi}}}`)
		Eventually(newPod).Should(WithTransform(initNames, Equal([]string{injector.AgentContainer})))
		Expect(newPod().Spec.InitContainers[0].Resources.Limits.Memory().String()).To(Equal("200Mi"))
		Eventually(policy("checkout")).Should(notBeEnforced(v1alpha1.ReasonPodsNeedRestart, "Proxy capture"))

		apply("checkout", payments+"agent: {capture: Transparent}")
		Eventually(newPod).Should(WithTransform(initNames, ContainElement(injector.CaptureContainer)))
	})

	It("roll only Deployments that a policy selects", func() {
		deploy("selected", func(*appsv1.DeploymentSpec) {})
		deploy("other", func(*appsv1.DeploymentSpec) {})
		mergePatch(&corev1.Pod{ObjectMeta: objectMeta("selected-5d4f-abcde")}, `metadata: {labels: {tier: web}}`)
		write("web", "selector: {matchLabels: {tier: web}}\nallServices: {}")
		Consistently(rollouts).Should(BeEmpty())

		writeAgentDefaults(`{restartWorkloads: true}`)
		Eventually(events).Should(ContainElement("Restarted: Deployment selected is rolled, since its pods lack the agent"))
		finishRollout("selected")
		Consistently(rollouts).Should(Equal(map[string]int64{"selected": 1}))
	})
})
