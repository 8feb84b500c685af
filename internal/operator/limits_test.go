package operator_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/test/controlplane"
)

// placesOf returns where the installed CRDs have a field, as in "ServicePolicy.spec.routes".
func placesOf(field string) (places []string) {
	GinkgoHelper()
	var walk func(string, *apiextensionsv1.JSONSchemaProps)
	walk = func(place string, schema *apiextensionsv1.JSONSchemaProps) {
		if schema.Items != nil {
			walk(place, schema.Items.Schema)
		}
		for name, child := range schema.Properties {
			if name == field {
				places = append(places, place)
			}
			walk(place+"."+name, &child)
		}
	}
	for _, crd := range installedKinds() {
		walk(crd.Spec.Names.Kind, crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
	}
	return places
}

// specsWithRules holds a spec for each place that takes rules, which go in for %s. They come
// second in each list.
var specsWithRules = map[string]string{
	"ResiliencePolicy.spec.defaults":            `{selector: {}, defaults: {%s}}`,
	"ResiliencePolicy.spec.dependencies":        withDependencies(`{name: a, host: a, port: 80}, {name: b, host: b, port: 80, %s}`),
	"ResiliencePolicy.spec.dependencies.routes": withDependencies(`{name: a, host: a, port: 80}, {name: b, host: b, port: 80, routes: [{name: a}, {name: b, %s}]}`),
	"ServicePolicy.spec":                        `{%s}`,
	"ServicePolicy.spec.routes":                 `routes: [{name: a}, {name: b, %s}]`,
	"ResilienceDefaults.spec.defaults":          `defaults: {%s}`,
}

func admitRules(place, rules string) error {
	GinkgoHelper()
	Expect(specsWithRules).To(HaveKey(place), "the sample must cover a new place, and this test too")
	kind, _, _ := strings.Cut(place, ".")
	return admit(kind, fmt.Sprintf(specsWithRules[place], rules))
}

var _ = Describe("The sample ValidatingAdmissionPolicy", func() {
	const (
		fault   = `fault: {percent: 5, status: 503, until: "2030-01-02T15:04:05Z"}`
		tooMany = `retry: {maxAttempts: 4}`
	)
	beCapped := MatchError(ContainSubstring("retry.maxAttempts may be at most 3"))
	install := func() {
		GinkgoHelper()
		running := must(must(discovery.NewDiscoveryClientForConfig(plane.Config)).ServerVersion())
		if version.MustParse(running.GitVersion).LessThan(version.MajorMinor(1, 30)) {
			Skip("ValidatingAdmissionPolicy needs Kubernetes 1.30, and this is " + running.GitVersion)
		}
		sample := controlplane.Path("config/admission/limits.yaml")
		must(plane.Kubectl("apply", "-f", sample))
		DeferCleanup(func() {
			must(plane.Kubectl("delete", "-f", sample))
			Eventually(admit).WithArguments(v1alpha1.Kind, withFields(tooMany)).Should(Succeed())
		})
		Eventually(admit).WithArguments(v1alpha1.Kind, withFields(tooMany)).Should(beCapped)
	}

	It("caps attempts and forbids faults wherever the CRDs have them", func() {
		install()
		Expect(placesOf("retry")).To(ConsistOf(slices.Collect(maps.Keys(specsWithRules))))
		Expect(placesOf("maxAttempts")).To(HaveEach(HaveSuffix(".retry")))
		for place := range specsWithRules {
			Expect(admitRules(place, tooMany)).To(beCapped, place)
			for _, allowed := range []string{`retry: {maxAttempts: 3}`, `retry: {}`, ``} {
				Expect(admitRules(place, allowed)).To(Succeed(), place)
			}
		}
		Expect(placesOf("fault")).NotTo(BeEmpty())
		for _, place := range placesOf("fault") {
			Expect(admitRules(place, fault)).To(MatchError(ContainSubstring("faults may not be injected")), place)
		}

		By("staying within CEL's budget for the largest policy")
		Expect(admit(v1alpha1.Kind, withDependencies(repeated(99, `{name: d%[1]d, host: h%[1]d, port: 80, retry: {maxAttempts: 3}}`)+
			`, {name: a, host: a, port: 80, routes: [`+repeated(256, `{name: r%d, retry: {maxAttempts: 3}}`)+`]}`))).To(Succeed())
	})

	It("lets an older policy that breaks the limits take an override, but no edit that still does", func() {
		apply("checkout", withFields(tooMany))
		install()
		older := policyObject("checkout", "{}")
		mergePatch(older, `metadata: {annotations: {override.breakwater.dev/all: "Open until 2999-01-01T00:00:00Z"}}`)
		Eventually(policy("checkout")).Should(notBeEnforced(v1alpha1.ReasonOverridden))
		Expect(api.Patch(ctx, older, client.RawPatch("application/merge-patch+json", []byte(`{"spec":{"mode":"Observe"}}`)))).To(beCapped)
		apply("checkout", withFields(`retry: {maxAttempts: 2}`))
	})
})
