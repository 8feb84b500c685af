//go:build e2e

package e2e

import (
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

var _ = Describe("A package installs from outside the checkout and does the main job", Serial, func() {
	expectMainJob := func(namespace string) sandbox {
		GinkgoHelper()
		s := newSandbox()
		s.dependency("pay")
		awaitOperator(namespace)
		shop := s.caller(`dependencies: [{name: pay, service: {name: pay}, port: 80, retry: {initialDelay: 1ms}}]`)
		Expect(shop.flaky("http://pay")).To(beRetried())
		shop.trip("http://pay")
		s.awaitStatus("shop", haveBreaker("pay", v1alpha1.BreakerOpen))
		return s
	}

	BeforeEach(func() { kubectl("delete", "--ignore-not-found", "-k", defaultManifests) })

	It("as the single manifest", func() {
		kubectl("apply", "-f", "install.yaml")
		expectMainJob(operatorNamespace)
	})

	It("as the Helm chart, in a namespace of its own, and leaves the policies when removed", func() {
		const namespace = "platform"
		helm := func(args ...string) {
			GinkgoHelper()
			mustRun("", os.Getenv("BREAKWATER_E2E_HELM"), append(args, "--namespace", namespace)...)
		}
		chart, err := filepath.Glob("breakwater-*.tgz")
		Expect(chart, err).To(HaveLen(1))
		DeferCleanup(func() {
			helm("uninstall", "breakwater", "--ignore-not-found")
			kubectl("delete", "--ignore-not-found", "--wait=false", "namespace/"+namespace)
			kubectl("delete", "--ignore-not-found", "-k", "config/crd")
		})

		helm("install", "breakwater", chart[0], "--create-namespace", "--set", "operator.resources.limits.memory=256Mi")
		s := expectMainJob(namespace)
		helm("upgrade", "breakwater", chart[0], "--reuse-values", "--set", "operator.replicas=1,node.enabled=true")
		awaitInstaller()
		Expect(s.admitted("shop")).To(haveAgent())
		helm("uninstall", "breakwater")
		Expect(s.policy("shop")).To(HaveField("Name", "shop"))
	})
})
