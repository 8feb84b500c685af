package operator_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http/httptest"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/breakwater-dev/breakwater/internal/injector"
)

// laterWebhook has the API server edit the namespace's new pods after the operator has.
func laterWebhook(edit func(*corev1.Pod)) {
	GinkgoHelper()
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
		defer GinkgoRecover()
		pod := &corev1.Pod{}
		Expect(json.Unmarshal(request.Object.Raw, pod)).To(Succeed())
		edit(pod)
		return admission.PatchResponseFromRaw(request.Object.Raw, must(json.Marshal(pod)))
	})})
	DeferCleanup(server.Close)
	// Webhooks are called in the order of their configurations' names.
	config := fromYAML[admissionv1.MutatingWebhookConfiguration](`
metadata: {name: later}
webhooks:
- name: later.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ` + namespace + `}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]`)
	config.Webhooks[0].ClientConfig = admissionv1.WebhookClientConfig{
		URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	}
	Expect(api.Create(ctx, &config)).To(Succeed())
	DeferCleanup(func() error { return api.Delete(ctx, &config) })
}

var _ = Describe("Unusual pods", func() {
	It("leaves alone those that ask for Windows by affinity or by RuntimeClass", func() {
		apply("checkout", payments)
		byAffinity := checkoutPod("affinity")
		byAffinity.Spec.Affinity = fromYAML[*corev1.Affinity](`nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
  {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [windows]}]}]}}`)
		Expect(run(byAffinity).Spec.InitContainers).To(BeEmpty())
		Eventually(policy("checkout")).Should(notBeEnforced("PodsExcluded", "Windows"))

		class := &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Handler: "runhcs",
			Scheduling: &nodev1.Scheduling{NodeSelector: map[string]string{corev1.LabelOSStable: "windows"}}}
		Expect(api.Create(ctx, class)).To(Succeed())
		byClass := checkoutPod("class")
		byClass.Spec.RuntimeClassName = &class.Name
		Expect(dryRun(byClass).Spec.InitContainers).To(BeEmpty())
	})

	// kube-secrets-init#53
	DescribeTable("restores the restartPolicy that a later webhook drops", func(capture string) {
		apply("checkout", payments+"agent: {capture: "+capture+"}")
		laterWebhook(func(pod *corev1.Pod) {
			pod.Labels["seen"] = "true"
			for i := range pod.Spec.InitContainers {
				pod.Spec.InitContainers[i].RestartPolicy = nil
			}
			pod.Spec.InitContainers = slices.Insert(pod.Spec.InitContainers, 0, corev1.Container{Name: "secrets", Image: "secrets"})
		})
		Eventually(func() *corev1.Pod { return dryRun(checkoutPod("one")) }).Should(And(
			HaveField("Labels", HaveKey("seen")),
			HaveField("Spec.InitContainers", ContainElement(And(
				HaveField("Name", injector.AgentContainer), HaveField("RestartPolicy", HaveValue(Equal(corev1.ContainerRestartPolicyAlways)))))),
		))
	}, Entry(nil, "Transparent"), Entry(nil, "Proxy"))

	DescribeTable("admits those with resources of their own, and gives an autoscaler its requests", func(limitRange, own, app string) {
		if limitRange != "" {
			limits := &corev1.LimitRange{ObjectMeta: objectMeta("limits")}
			limits.Spec.Limits = []corev1.LimitRangeItem{fromYAML[corev1.LimitRangeItem]("{type: Container, " + limitRange + "}")}
			Expect(api.Create(ctx, limits)).To(Succeed())
		}
		pod := checkoutPod("one")
		pod.Spec.Resources = fromYAML[*corev1.ResourceRequirements]("{" + own + "}")
		pod.Spec.Containers[0].Resources = fromYAML[corev1.ResourceRequirements]("{" + app + "}")
		without := dryRun(pod.DeepCopy())

		apply("checkout", payments)
		Eventually(func(g Gomega) {
			with := pod.DeepCopy()
			g.Expect(api.Create(ctx, with, client.DryRunAll)).To(Succeed())
			g.Expect(with.Spec.InitContainers).To(HaveEach(HaveField("Resources.Requests", And(HaveKey(corev1.ResourceCPU), HaveKey(corev1.ResourceMemory)))))
			g.Expect(with.Status.QOSClass).To(Equal(without.Status.QOSClass))
		}).Should(Succeed())
	},
		Entry("that are empty", "", "", "requests: {cpu: 100m}"),
		Entry("that name only memory", "", "requests: {memory: 64Mi}", "requests: {cpu: 100m}"),
		Entry("that the app fills", "", "limits: {cpu: 1, memory: 64Mi}", "limits: {cpu: 1, memory: 64Mi}"),
		Entry("under defaults that fit only once", "default: {cpu: 1, memory: 1Gi}", "limits: {cpu: 1, memory: 1Gi}", ""),
		Entry("under defaults above the pod's limits", "default: {cpu: 4, memory: 4Gi}", "limits: {cpu: 1, memory: 64Mi}", "limits: {cpu: 1, memory: 64Mi}"),
		Entry("under a minimum, with no room", "min: {cpu: 100m, memory: 64Mi}", "limits: {cpu: 1, memory: 1Gi}", "limits: {cpu: 1, memory: 1Gi}"),
		Entry("under a ratio, with no room", "maxLimitRequestRatio: {cpu: 2, memory: 2}", "requests: {cpu: 1, memory: 1Gi}", "limits: {cpu: 1, memory: 1Gi}"),
	)
})
