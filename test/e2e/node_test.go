//go:build e2e

package e2e

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

const (
	nodeManifests = "config/node"
	nodeInstaller = "breakwater-node" // the namespace and the DaemonSet
	postgresImage = "breakwater-test-postgres:dev"
)

var restrictedNamespace = map[string]string{"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"}

// No other spec that runs beside these has a pod for the installer.
var _ = Describe("The node installer, for a restricted namespace", Label("smoke"), Ordered, func() {
	var s sandbox
	var server, shop pod

	BeforeAll(func() {
		DeferCleanup(kubectl, "delete", "--ignore-not-found", "-k", nodeManifests)
		s = newLabelledSandbox(restrictedNamespace)
		s.expose("ledger", "pay", func(spec *corev1.ServiceSpec) {
			spec.Ports = []corev1.ServicePort{{Name: "grpc", Port: remote.GRPCPort}}
		})
		server = s.dependency("pay", restricted, optOut)
		s.apply(`apiVersion: breakwater.dev/v1alpha1
kind: ServicePolicy
metadata: {name: ledger}
spec: {routes: [{name: unary, match: {pathPrefix: /grpc.testing.TestService/UnaryCall}, idempotent: true}]}`)
		s.apply(`apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata: {name: shop}
spec: {selector: {}, allServices: {}}`)
		s.awaitCondition("shop", v1alpha1.ConditionReady, v1alpha1.ReasonDelivered)
		Eventually(s.admitted).WithArguments("shop", podChange(restricted)).Should(haveAgent())
	})

	It("is not needed for a pod to start, and status asks for it", func() {
		shop = s.start("shop", restricted)
		Expect(shop.Spec.InitContainers).To(ConsistOf(HaveField("Name", agentContainer)))
		Expect(shop.flaky("http://pay")).To(beUntouched())
		s.awaitCondition("shop", v1alpha1.ConditionEnforced, v1alpha1.ReasonCaptureFailed)
		s.awaitStatus("shop", HaveField("Conditions", ContainElement(HaveField("Message", ContainSubstring("kubectl apply -k config/node")))))
	})

	It("catches up with a running pod, and breaks none of its connections", func() {
		shop.startLoad("http://pay")
		kubectl("apply", "-k", nodeManifests)
		awaitInstaller()
		Eventually(shop.flaky).WithArguments("http://pay").Should(beRetried())
		shop.expectNoFailedCall()
		s.awaitEnforced()
	})

	It("protects the very first call of HTTP and gRPC clients that start together", func() {
		clients := map[string]pod{}
		for i := range 2 {
			http, grpc := fmt.Sprint("http", i), fmt.Sprint("grpc", i)
			clients[http] = s.launch(appImage, "/app", "get", "http://pay/?fail=1&id="+http)
			clients[grpc] = s.launch(appImage, "/app", "grpc", fmt.Sprint("ledger:", remote.GRPCPort), grpc)
		}
		for id, client := range clients {
			client.awaitEnd(corev1.PodSucceeded)
			Expect(server.arrivals(id)).To(Equal(2), id)
		}
	})

	It("guards psql's first connection to PostgreSQL, a Service made after the policy", Label("postgres"), func() {
		s.apply(`apiVersion: breakwater.dev/v1alpha1
kind: ServicePolicy
metadata: {name: db}
spec: {bulkhead: {maxConcurrent: 1}}`)
		s.expose("db", "db", func(spec *corev1.ServiceSpec) { spec.Ports = []corev1.ServicePort{{Name: "postgres", Port: 5432}} })
		db := s.podOf("db", restricted, postgres)
		s.create(db)
		Eventually(pod{db}.now).Should(beReady())
		Eventually(func() remote.Connection { return ask(server, remote.Dial{Address: "db:5432"}) }).Should(BeZero())

		// The second connection is turned away only if the first holds the bulkhead's one place.
		psql := s.launch(postgresImage, "/bin/psql", "--host=db",
			`--command=\! /bin/psql --host=db --command="select 1" || echo "the second was turned away"`,
			"--command=select 6 * 7 as answer")
		psql.awaitEnd(corev1.PodSucceeded)
		Expect(psql.log("app")).To(And(ContainSubstring("the second was turned away"), MatchRegexp(`answer\s+-+\s+42`)))
	})

	It("leaves alone other pods, and the node's network even for a copy of an injected pod", func() {
		injected := s.admitted("shop", restricted)
		elsewhere := newSandbox()
		forged := elsewhere.start("forged", copyOf(injected), func(p *corev1.Pod) {
			p.Spec.HostNetwork = true
			p.Spec.InitContainers[0].Ports = nil
		})
		Eventually(forged.log).WithArguments(agentContainer).Should(ContainSubstring("has loaded no capture rules"))
		Expect(inNodeNamespace("logs", "daemonset/"+nodeInstaller)).To(And(
			ContainSubstring(shop.Name), Not(ContainSubstring(server.Name)), Not(ContainSubstring(forged.Name)), Not(ContainSubstring("ERROR"))))
	})

	It("needs each of its capabilities, and says so", func() {
		home, installer := sandbox{nodeInstaller}, &appsv1.DaemonSet{}
		Expect(cluster.Get(ctx, home.key(nodeInstaller), installer)).To(Succeed())
		lacking := map[corev1.Capability]pod{}
		for i, capability := range installer.Spec.Template.Spec.Containers[0].SecurityContext.Capabilities.Add {
			p := home.podOf("lacking", func(p *corev1.Pod) {
				p.Annotations, p.Spec = installer.Spec.Template.Annotations, *installer.Spec.Template.Spec.DeepCopy()
				p.Spec.RestartPolicy = corev1.RestartPolicyNever
				capabilities := p.Spec.Containers[0].SecurityContext.Capabilities
				capabilities.Add = slices.Delete(capabilities.Add, i, i+1)
			})
			home.create(p)
			lacking[capability] = pod{p}
		}
		Expect(lacking).To(HaveLen(3))
		for capability, p := range lacking {
			p.awaitEnd(corev1.PodFailed)
			Expect(p.log("installer")).To(ContainSubstring(string(capability)))
		}
	})

	It("fails no call and stops no pod when it is killed, upgraded and removed", func() {
		shop.startLoad("http://pay")
		inNodeNamespace("delete", "pods", "-l", "app.kubernetes.io/name="+nodeInstaller, "--force", "--grace-period=0")
		awaitInstaller()
		Expect(shop.flaky("http://pay")).To(beRetried())

		By("upgrading it while a client starts")
		inNodeNamespace("rollout", "restart", "daemonset/"+nodeInstaller)
		s.launch(appImage, "/app", "get", "http://pay/?fail=1&id=upgrading").awaitEnd(corev1.PodSucceeded)
		awaitInstaller()

		By("removing it")
		kubectl("delete", "-k", nodeManifests)
		Expect(shop.flaky("http://pay")).To(beRetried())
		Expect(s.start("shop", restricted).flaky("http://pay")).To(beUntouched())
		shop.expectNoFailedCall()
		shop.expectUndisturbed()
	})
})

func inNodeNamespace(args ...string) string {
	GinkgoHelper()
	return kubectl(append([]string{"-n", nodeInstaller}, args...)...)
}

func awaitInstaller() {
	GinkgoHelper()
	inNodeNamespace("rollout", "status", "daemonset/"+nodeInstaller, "--timeout=120s")
}

// launch creates a restricted pod that runs one command once.
func (s sandbox) launch(image string, command ...string) pod {
	GinkgoHelper()
	p := s.podOf("client", restricted, func(p *corev1.Pod) {
		p.Spec.RestartPolicy = corev1.RestartPolicyNever
		p.Spec.Containers[0].Image = image
		p.Spec.Containers[0].Command = command
	})
	s.create(p)
	return pod{p}
}

func (p pod) awaitEnd(want corev1.PodPhase) {
	GinkgoHelper()
	Eventually(p.now).Should(HaveField("Status.Phase", BeElementOf(corev1.PodSucceeded, corev1.PodFailed)))
	Expect(p.now()).To(HaveField("Status.Phase", want))
}

// postgres runs a real server in place of the app.
func postgres(p *corev1.Pod) {
	p.Spec.Volumes = []corev1.Volume{{Name: "data"}}
	server := &p.Spec.Containers[0]
	server.Image = postgresImage
	server.VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	server.ReadinessProbe = &corev1.Probe{PeriodSeconds: 1, ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(5432)}}}
}
