package operator_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/injector"
	"github.com/breakwater-dev/breakwater/test/controlplane"
)

var _ = Describe("A pod that requires the agent", func() {
	required := func() *corev1.Pod {
		pod := checkoutPod("one")
		pod.Labels[v1alpha1.RequiredKey] = "true"
		return pod
	}
	create := func(pod *corev1.Pod) error { return api.Create(ctx, pod.DeepCopy(), client.DryRunAll) }
	beRefused := func(cause string) OmegaMatcher {
		return MatchError(And(ContainSubstring("required.breakwater.dev"), ContainSubstring(cause)))
	}

	It("is refused with the cause until it can get one", func() {
		Eventually(create).WithArguments(required()).Should(beRefused("no ResiliencePolicy in its namespace selects it"))
		apply("checkout", payments)
		Expect(injector.Injected(dryRun(required()))).To(BeTrue())

		pod := required()
		pod.Labels[v1alpha1.InjectKey] = "false"
		Expect(create(pod)).To(beRefused("remove one of the two"))
		pod = required()
		pod.Spec.HostNetwork = true
		Expect(create(pod)).To(beRefused("the node's network"))
	})

	It("is judged as other webhooks leave it", func() {
		apply("checkout", payments)
		laterWebhook(func(pod *corev1.Pod) {
			pod.Labels[v1alpha1.RequiredKey] = "true"
			pod.Labels[v1alpha1.InjectKey] = "false"
			pod.Spec.InitContainers = nil
		})
		Eventually(create).WithArguments(checkoutPod("one")).Should(beRefused("has no agent"))
	})

	It("is refused with the operator down, while nothing else is", func() {
		apply("checkout", payments)
		running := run(required())
		primary.stop()
		pod := required()
		pod.Name = "two"
		Expect(create(pod)).To(beRefused("failed calling webhook"))

		for _, value := range []string{"false", ""} {
			pod.Labels[v1alpha1.RequiredKey] = value
			Expect(create(pod)).To(Succeed())
		}
		Expect(create(checkoutPod("two"))).To(Succeed())
		own := required()
		own.Namespace, own.Spec = controlplane.Namespace, fromYAML[corev1.PodSpec](restrictedPod+"serviceAccountName: breakwater-operator")
		Expect(create(own)).To(Succeed())
		mergePatch(running, `metadata: {labels: {edited: "yes"}}`)
		Expect(api.Delete(ctx, running)).To(Succeed())

		primary.start()
		pod.Labels[v1alpha1.RequiredKey] = "true"
		Eventually(create).WithArguments(pod).Should(Succeed())
	})
})
