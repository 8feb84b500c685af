//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

var ctx = context.Background()

// sandbox is a namespace for one spec or one ordered group of them.
type sandbox struct{ name string }

// newSandbox makes a namespace that is described if the spec fails, and removed.
func newSandbox() sandbox { return newLabelledSandbox(nil) }

func newLabelledSandbox(labels map[string]string) sandbox {
	GinkgoHelper()
	s := createSandbox(labels)
	DeferCleanup(s.remove)
	return s
}

func createSandbox(labels map[string]string) sandbox {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "e2e-", Labels: labels}}
	Expect(cluster.Create(ctx, namespace)).To(Succeed())
	s := sandbox{namespace.Name}
	live = append(live, s)
	Eventually(cluster.Get).WithArguments(ctx, s.key("default"), &corev1.ServiceAccount{}).Should(Succeed())
	return s
}

func (s sandbox) remove() {
	live = slices.DeleteFunc(live, func(other sandbox) bool { return other == s })
	Expect(cluster.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}})).To(Succeed())
}

// live holds this process's sandboxes, to be described when a spec fails.
var live []sandbox

var _ = JustAfterEach(func() {
	if !CurrentSpecReport().Failed() {
		return
	}
	show := func(namespace string, args ...string) {
		out, _ := run("", "kubectl", append(args, "-n", namespace)...)
		GinkgoWriter.Printf("$ kubectl -n %s %s\n%s\n", namespace, strings.Join(args, " "), out)
	}
	for _, s := range live {
		show(s.name, "get", "pods,services,events", "-o", "wide")
		show(s.name, "get", "resiliencepolicies", "-o", "jsonpath={.items[*].status}")
		show(s.name, "logs", "-l", "app", "--all-containers", "--prefix", "--tail=25", "--ignore-errors")
	}
	show(nodeInstaller, "logs", "-l", "app.kubernetes.io/name="+nodeInstaller, "--prefix", "--tail=15")
	show(operatorNamespace, "logs", "-l", operatorSelector, "--prefix", "--tail=15")
})

func (s sandbox) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.name, Name: name}
}

func (s sandbox) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.name, Name: name}
}

func (s sandbox) create(object client.Object) {
	GinkgoHelper()
	Expect(cluster.Create(ctx, object)).To(Succeed())
}

// apply applies one object written in YAML, in which tabs may indent.
func (s sandbox) apply(manifest string) {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(strings.ReplaceAll(manifest, "\t", "  ")), object)).To(Succeed())
	object.SetNamespace(s.name)
	Expect(cluster.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("e2e"), client.ForceOwnership)).To(Succeed())
}

// policyFor returns a policy that is named after the app that it selects. spec
// is the rest of its spec, as the inside of a YAML flow mapping.
func policyFor(app, spec string) string {
	return fmt.Sprintf(`apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata: {name: %s}
spec: {selector: {matchLabels: {app: %[1]s}}, %s}`, app, spec)
}

// protect applies the app's policy, and waits until its new pods get the agent.
func (s sandbox) protect(app, spec string) {
	GinkgoHelper()
	s.apply(policyFor(app, spec))
	s.awaitCondition(app, v1alpha1.ConditionReady, v1alpha1.ReasonDelivered)
	Eventually(s.admitted).WithArguments(app, podChange(restricted)).Should(haveAgent())
}

func (s sandbox) policy(name string) (*v1alpha1.ResiliencePolicy, error) {
	policy := &v1alpha1.ResiliencePolicy{}
	return policy, cluster.Get(ctx, s.key(name), policy)
}

// awaitStatus waits until the status is of the current generation and matches.
func (s sandbox) awaitStatus(name string, matchers ...OmegaMatcher) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		policy, err := s.policy(name)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(policy.Status.ObservedGeneration).To(Equal(policy.Generation))
		g.Expect(policy.Status).To(And(matchers...))
	}).Should(Succeed())
}

func (s sandbox) awaitCondition(name, condition, reason string) {
	GinkgoHelper()
	s.awaitStatus(name, WithTransform(func(status v1alpha1.ResiliencePolicyStatus) *metav1.Condition {
		return meta.FindStatusCondition(status.Conditions, condition)
	}, And(Not(BeNil()), HaveField("Reason", reason))))
}

// awaitEnforced waits for the policy of the app "shop".
func (s sandbox) awaitEnforced() {
	GinkgoHelper()
	s.awaitCondition("shop", v1alpha1.ConditionEnforced, v1alpha1.ReasonEnforced)
}

func haveBreaker(dependency string, state v1alpha1.BreakerState) OmegaMatcher {
	return HaveField("Dependencies", ContainElement(And(HaveField("Name", dependency), HaveField("State", state))))
}

// plugin runs a command of `kubectl breakwater` in the namespace.
func (s sandbox) plugin(args ...string) string {
	GinkgoHelper()
	return kubectl(slices.Concat([]string{"breakwater"}, args, []string{"-n", s.name})...)
}

// policyTable returns what `kubectl get` prints of the namespace's policies.
func (s sandbox) policyTable() string {
	GinkgoHelper()
	return kubectl("-n", s.name, "get", "resiliencepolicies")
}

// policyEvents returns what `kubectl get` prints of their Events.
func (s sandbox) policyEvents() string {
	GinkgoHelper()
	return kubectl("-n", s.name, "get", "events", "--field-selector=involvedObject.kind=ResiliencePolicy")
}

// expose makes a Service for an app, with HTTP on port 80 and TCP as it is.
func (s sandbox) expose(name, app string, changes ...func(*corev1.ServiceSpec)) *corev1.Service {
	GinkgoHelper()
	service := &corev1.Service{ObjectMeta: s.meta(name), Spec: corev1.ServiceSpec{
		Selector: map[string]string{"app": app},
		Ports: []corev1.ServicePort{
			{Name: "http", Port: 80, TargetPort: intstr.FromInt32(remote.HTTPPort)},
			{Name: "tcp", Port: remote.TCPPort},
		},
	}}
	for _, change := range changes {
		change(&service.Spec)
	}
	s.create(service)
	return service
}

func headless(spec *corev1.ServiceSpec) { spec.ClusterIP = corev1.ClusterIPNone }

// dependency starts a pod behind a Service of the same name, and waits until
// calls to that name arrive.
func (s sandbox) dependency(name string, changes ...podChange) pod {
	GinkgoHelper()
	s.expose(name, name)
	p := s.start(name, changes...)
	p.awaitReachable("http://" + name)
	return p
}
