package operator_test

import (
	"os"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/operator"
	"github.com/breakwater-dev/breakwater/test/controlplane"
)

func installedKinds() []apiextensionsv1.CustomResourceDefinition {
	GinkgoHelper()
	return fromYAML[apiextensionsv1.CustomResourceDefinitionList](must(plane.Kubectl("get", "crd", "-o", "yaml"))).Items
}

var _ = Describe("The install manifests", func() {
	It("have the kinds that PROJECT lists", func() {
		var project struct {
			Resources []struct {
				Kind string
				API  *struct{ Namespaced bool }
			}
		}
		Expect(yaml.Unmarshal(must(os.ReadFile(controlplane.Path("PROJECT"))), &project)).To(Succeed())
		listed, installed := map[string]bool{}, map[string]bool{}
		for _, resource := range project.Resources {
			if resource.API != nil {
				listed[resource.Kind] = resource.API.Namespaced
			}
		}
		for _, crd := range installedKinds() {
			installed[crd.Spec.Names.Kind] = crd.Spec.Scope == apiextensionsv1.NamespaceScoped
		}
		Expect(listed).To(And(HaveLen(3), Equal(installed)))
	})

	It("give Argo CD the same health check for every kind", func() {
		settings := &corev1.ConfigMap{ObjectMeta: objectMeta("argocd-cm")}
		Expect(api.Create(ctx, settings)).To(Succeed())
		must(plane.Kubectl("-n", namespace, "patch", "configmap", "argocd-cm", "--type", "merge", "--patch-file", controlplane.Path("config/argocd/health.yaml")))
		const prefix = "resource.customizations.health.breakwater.dev_"
		checks := get("argocd-cm", settings).Data
		for _, crd := range installedKinds() {
			Expect(checks).To(HaveKeyWithValue(prefix+crd.Spec.Names.Kind, And(ContainSubstring("Healthy"), Equal(checks[prefix+v1alpha1.Kind]))))
		}
	})

	DescribeTable("give a namespace's users their rights", func(aggregatedInto []string, writes bool) {
		// This does a controller manager's aggregation.
		var roles rbacv1.ClusterRoleList
		Expect(api.List(ctx, &roles, client.MatchingLabels{"app.kubernetes.io/part-of": "breakwater"})).To(Succeed())
		user := namespace + "-user"
		for _, role := range roles.Items {
			if slices.ContainsFunc(aggregatedInto, func(name string) bool { return role.Labels["rbac.authorization.k8s.io/aggregate-to-"+name] == "true" }) {
				// Even if it is bound for the whole cluster, it must not write the defaults.
				must(plane.Kubectl("create", "clusterrolebinding", user+role.Name, "--clusterrole", role.Name, "--user", user))
			}
		}
		may := func(user, verb, resource, where string) bool {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: user, Groups: []string{"system:authenticated"},
				ResourceAttributes: &authorizationv1.ResourceAttributes{Group: v1alpha1.GroupVersion.Group, Verb: verb, Resource: resource, Namespace: where},
			}}
			Expect(api.Create(ctx, review)).To(Succeed())
			return review.Status.Allowed
		}
		for _, resource := range []string{"resiliencepolicies", "servicepolicies"} {
			Eventually(may).WithArguments(user, "list", resource, namespace).Should(BeTrue())
			Expect(may("stranger", "list", resource, namespace)).To(BeFalse())
		}
		Expect(may("stranger", "list", "resiliencedefaults", "")).To(BeTrue())
		for _, verb := range []string{"create", "update", "patch", "delete"} {
			Eventually(may).WithArguments(user, verb, "servicepolicies", namespace).Should(Equal(writes))
			Expect(may(user, verb, "resiliencedefaults", "")).To(BeFalse())
		}
	},
		Entry("as viewers", []string{"view"}, false),
		Entry("as editors", []string{"view", "edit"}, true),
		Entry("as admins", []string{"view", "edit", "admin"}, true),
	)

	// Azure/AKS#4002
	It("can be applied again, as Helm 4 does, where AKS's admissions enforcer runs", func() {
		DeferCleanup(plane.RouteWebhook, primary.options.WebhookListen)
		webhooks := controlplane.Path("config/webhook")
		kinds := []string{"mutatingwebhookconfiguration", "validatingwebhookconfiguration"}
		upgrade := func(flags ...string) (string, error) {
			return plane.Kubectl(append([]string{"apply", "--server-side", "--field-manager=helm", "-k", webhooks}, flags...)...)
		}
		// enforce stands in for AKS, which edits every configuration that has not opted out.
		enforce := func() {
			for _, kind := range kinds {
				var config metav1.PartialObjectMetadata
				Expect(yaml.Unmarshal([]byte(must(plane.Kubectl("get", kind, operator.WebhookName, "-o", "yaml"))), &config)).To(Succeed())
				if config.Annotations["admissions.enforcer/disabled"] != "true" {
					must(plane.Kubectl("patch", kind, operator.WebhookName, "--field-manager=admissionsenforcer", "--type=json", "--patch",
						`[{"op":"add","path":"/webhooks/0/namespaceSelector/matchExpressions/-","value":{"key":"control-plane","operator":"DoesNotExist"}}]`))
				}
			}
		}
		must(plane.Kubectl("delete", "-k", webhooks))
		must(upgrade())
		enforce()
		Expect(plane.Kubectl("diff", "--server-side", "--field-manager=helm", "-k", webhooks)).To(BeEmpty())
		must(upgrade())

		By("taking the selector back once from an install that AKS has edited")
		must(plane.Kubectl("annotate", kinds[0], operator.WebhookName, "admissions.enforcer/disabled-"))
		enforce()
		_, err := upgrade()
		Expect(err).To(MatchError(ContainSubstring(`conflict with "admissionsenforcer"`)))
		must(upgrade("--force-conflicts"))
		enforce()
		must(upgrade())
		Eventually(caBundle).Should(Equal(must(plane.OperatorCA(ctx))))
	})
})
