package operator_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agent/source"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/operator"
	"github.com/breakwater-dev/breakwater/test/controlplane"
)

// The suite runs the operator against a real API server, with the shipped
// manifests and only the shipped rights. Each spec has a namespace of its own.
var (
	ctx       = context.Background()
	plane     *controlplane.ControlPlane
	api       client.Client
	primary   *replica
	namespace string
)

func TestOperator(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(30 * time.Second)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	SetDefaultConsistentlyDuration(1200 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Operator")
}

var _ = BeforeSuite(func() {
	ctrl.SetLogger(GinkgoLogr)
	klog.SetLogger(GinkgoLogr)
	plane = must(controlplane.Start(ctx))
	DeferCleanup(plane.Stop)
	api = plane.Client
	primary = newReplica()
	Expect(plane.RouteWebhook(primary.options.WebhookListen)).To(Succeed())
	DeferCleanup(func() { primary.stop() })
})

var _ = BeforeEach(func() {
	primary.start()
	namespace = must(plane.CreateNamespace(ctx, nil))
	// Fewer policies make for a quicker start of the next leader.
	DeferCleanup(func() error { return api.DeleteAllOf(ctx, &v1alpha1.ResiliencePolicy{}, client.InNamespace(namespace)) })
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// replica is an operator that can be stopped and started on the same ports.
type replica struct {
	options operator.Options
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newReplica() *replica {
	options := must(controlplane.LoopbackOptions())
	options.LeaderElect, options.CAOverlap = true, 2*time.Second
	return &replica{options: options}
}

func (r *replica) start() {
	GinkgoHelper()
	if r.cancel != nil {
		return
	}
	var life context.Context
	life, r.cancel = context.WithCancel(ctx)
	r.running.Go(func() {
		defer GinkgoRecover()
		Expect(operator.Run(life, plane.Operator.Config(), r.options)).To(Succeed())
	})
	Eventually(http.Get).WithArguments("http://" + r.options.HealthListen + "/readyz").Should(HaveHTTPStatus(http.StatusOK))
}

func (r *replica) stop() {
	if r.cancel != nil {
		r.cancel()
		r.running.Wait()
		r.cancel = nil
	}
}

const payments = `
selector: {matchLabels: {app: checkout}}
dependencies:
- {name: payments, host: payments.test, port: 80}
`

func key(name string) client.ObjectKey { return client.ObjectKey{Namespace: namespace, Name: name} }

func objectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

// get reads an object of the spec's namespace.
func get[T client.Object](name string, object T) T {
	GinkgoHelper()
	Expect(api.Get(ctx, key(name), object)).To(Succeed())
	return object
}

func policyObject(name, spec string) *unstructured.Unstructured {
	GinkgoHelper()
	var fields map[string]any
	Expect(yaml.Unmarshal([]byte(spec), &fields)).To(Succeed())
	object := &unstructured.Unstructured{Object: map[string]any{"spec": fields}}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind))
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

// write creates or replaces a policy's spec, and apply then waits for its status.
func write(name, spec string) {
	GinkgoHelper()
	Expect(api.Apply(ctx, client.ApplyConfigurationFromUnstructured(policyObject(name, spec)), client.FieldOwner("test"))).To(Succeed())
}

func apply(name, spec string) {
	GinkgoHelper()
	write(name, spec)
	Eventually(policy(name)).Should(Satisfy(func(p *v1alpha1.ResiliencePolicy) bool { return p.Status.ObservedGeneration == p.Generation }))
}

func mergePatch(object client.Object, format string, args ...any) {
	GinkgoHelper()
	patch := must(yaml.YAMLToJSON(fmt.Appendf(nil, format, args...)))
	Expect(api.Patch(ctx, object, client.RawPatch("application/merge-patch+json", patch))).To(Succeed())
}

// policy polls a policy, and checks on each read what must hold of every status.
func policy(name string) func() *v1alpha1.ResiliencePolicy {
	return func() *v1alpha1.ResiliencePolicy {
		GinkgoHelper()
		p := get(name, &v1alpha1.ResiliencePolicy{})
		checkConditions(p.Status.Conditions, p.Status.ObservedGeneration)
		return p
	}
}

func checkConditions(conditions []metav1.Condition, observedGeneration int64) {
	GinkgoHelper()
	if len(conditions) == 0 {
		return
	}
	holding := 0
	for _, kind := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		if meta.IsStatusConditionTrue(conditions, kind) {
			holding++
		}
	}
	Expect(holding).To(Equal(1), "exactly one of Ready, Reconciling and Stalled is true")
	Expect(conditions).To(HaveEach(HaveField("ObservedGeneration", observedGeneration)))
}

func haveCondition(kind string, status metav1.ConditionStatus, reason string, inMessage ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{HaveField("Type", kind), HaveField("Status", status), HaveField("Reason", reason)}
	for _, part := range inMessage {
		matchers = append(matchers, HaveField("Message", ContainSubstring(part)))
	}
	return HaveField("Status.Conditions", ContainElement(And(matchers...)))
}

func beEnforced() types.GomegaMatcher {
	return haveCondition(v1alpha1.ConditionEnforced, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
}

func notBeEnforced(reason string, inMessage ...string) types.GomegaMatcher {
	return haveCondition(v1alpha1.ConditionEnforced, metav1.ConditionFalse, reason, inMessage...)
}

func checkoutPod(name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: objectMeta(name), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
	pod.Labels = map[string]string{"app": "checkout"}
	return pod
}

// run starts a pod whose grace is over.
func run(pod *corev1.Pod) *corev1.Pod {
	GinkgoHelper()
	Expect(plane.RunPod(ctx, pod, time.Now().Add(-time.Hour))).To(Succeed())
	return pod
}

type agent struct {
	controlplane.Agent
	log *gbytes.Buffer
}

func (a *agent) policyNames() []string {
	var names []string
	for _, p := range a.Policies() {
		names = append(names, p.Name)
	}
	return names
}

func startAgent(token string, options source.Options) *agent {
	GinkgoHelper()
	a := &agent{log: gbytes.NewBuffer()}
	if options.Operator == "" {
		options.Operator = primary.options.StreamListen
	}
	if options.OperatorCA == "" {
		options.OperatorCA = must(plane.OperatorCA(ctx))
	}
	Expect(a.Start(options, GinkgoT().TempDir(), token, slog.New(slog.NewTextHandler(a.log, nil)))).To(Succeed())
	DeferCleanup(a.Stop)
	return a
}

func tokenOf(pod *corev1.Pod) string {
	GinkgoHelper()
	return must(plane.Token(ctx, pod, agentconfig.TokenAudience))
}

func connect(pod *corev1.Pod) *agent {
	GinkgoHelper()
	return startAgent(tokenOf(pod), source.Options{})
}

// protect applies the payments policy as "checkout" and runs a pod with its agent.
func protect() (*corev1.Pod, *agent) {
	GinkgoHelper()
	apply("checkout", payments)
	pod := run(checkoutPod("one"))
	a := connect(pod)
	Eventually(policy("checkout")).Should(beEnforced())
	return pod, a
}

// events polls the namespace's Events, each as "reason: message".
func events() []string {
	var list corev1.EventList
	Expect(api.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
	var lines []string
	for _, event := range list.Items {
		lines = append(lines, event.Reason+": "+event.Message)
	}
	return lines
}
