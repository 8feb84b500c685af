// Package example shows how to test one's own policies with envtest. It uses
// nothing of Breakwater's but the CRDs and the API types.
package example

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

const (
	crds     = "../../config/crd/bases"
	policies = "../../config/samples/*.yaml"
)

func TestPoliciesAreAdmittedAndRetryNoWriteWholesale(t *testing.T) {
	g := NewWithT(t)
	env := &envtest.Environment{CRDDirectoryPaths: []string{crds}, ErrorIfCRDPathMissing: true, ControlPlaneStartTimeout: 2 * time.Minute}
	env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1") // for hosts with no default route
	config, err := env.Start()
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(env.Stop()).To(Succeed()) })

	scheme := runtime.NewScheme()
	g.Expect(v1alpha1.AddToScheme(scheme)).To(Succeed())
	api, err := client.New(config, client.Options{Scheme: scheme})
	g.Expect(err).NotTo(HaveOccurred())

	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	files, err := filepath.Glob(policies)
	g.Expect(files, err).NotTo(BeEmpty())
	for _, file := range files {
		data, err := os.ReadFile(file)
		g.Expect(err).NotTo(HaveOccurred())
		decoded, _, err := decoder.Decode(data, nil, nil)
		g.Expect(err).NotTo(HaveOccurred(), file)
		object, _ := decoded.(client.Object)
		g.Expect(client.NewNamespacedClient(api, "default").Create(t.Context(), object)).To(Succeed(), file)
		policy, isPolicy := object.(*v1alpha1.ResiliencePolicy)
		if !isPolicy {
			continue
		}

		// The house rule: writes are opted in by route or by key.
		for _, dependency := range policy.Spec.Dependencies {
			g.Expect(dependency.Retry.Methods).NotTo(ContainElement(v1alpha1.Method("POST")), file)
		}
	}
}
