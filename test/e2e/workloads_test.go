//go:build e2e

package e2e

import (
	"net/http"
	"net/url"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

func (s sandbox) templateOf(app string, changes ...podChange) corev1.PodTemplateSpec {
	p := s.podOf(app, changes...)
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: p.Labels}, Spec: p.Spec}
}

// beforeStopping has the app make a call in its preStop hook.
func beforeStopping(call string) podChange {
	return func(p *corev1.Pod) {
		p.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{
			Exec: &corev1.ExecAction{Command: []string{"/app", "get", call}},
		}}
	}
}

// deploy starts a Deployment of two pods, and waits until both are ready.
func (s sandbox) deploy(app string) {
	GinkgoHelper()
	// As any app must, this one outlasts the time that kube-proxy and DNS take to drop it.
	template := s.templateOf(app, beforeStopping("http://localhost:8080/?delay=8s"), func(p *corev1.Pod) {
		p.Spec.Containers[0].ReadinessProbe = &corev1.Probe{
			PeriodSeconds: 1, TimeoutSeconds: 10, ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(remote.HTTPPort)}},
		}
	})
	s.create(&appsv1.Deployment{ObjectMeta: s.meta(app), Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(2)), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template,
	}})
	s.awaitRollout(app)
}

func (s sandbox) awaitRollout(app string) {
	GinkgoHelper()
	kubectl("-n", s.name, "rollout", "status", "deployment/"+app, "--timeout=120s")
}

// roll replaces a Deployment's pods, and waits until the old ones are gone.
func (s sandbox) roll(app string) {
	GinkgoHelper()
	kubectl("-n", s.name, "rollout", "restart", "deployment/"+app)
	s.awaitRollout(app)
	Eventually(kubectl).WithArguments("-n", s.name, "get", "pods", "-l", "app="+app).ShouldNot(ContainSubstring("Terminating"))
}

var _ = It("protects a Job's very first call, and lets the Job complete", func() {
	s := newSandbox()
	server := s.dependency("pay")
	s.protect("report", payments)
	s.create(&batchv1.Job{ObjectMeta: s.meta("report"), Spec: batchv1.JobSpec{
		BackoffLimit: new(int32(0)),
		Template: s.templateOf("report", func(p *corev1.Pod) {
			p.Spec.RestartPolicy = corev1.RestartPolicyNever
			p.Spec.Containers[0].Args = []string{"get", "http://pay/?id=job&fail=1"}
		}),
	}})
	kubectl("-n", s.name, "wait", "--for=condition=Complete", "--timeout=90s", "job/report")
	Expect(server.arrivals("job")).To(Equal(2))
})

var _ = It("protects a call from the app's preStop hook", func() {
	s := newSandbox()
	server := s.dependency("pay")
	s.caller(payments, beforeStopping("http://pay/?id=goodbye&fail=2&delay=1s")).remove()
	Expect(server.arrivals("goodbye")).To(Equal(3))
})

var _ = It("fails no call while a Deployment is rolled to gain the agent, and then rolled again", func() {
	s := newSandbox()
	server := s.dependency("pay")
	s.expose("shop", "shop")
	s.deploy("shop")
	server.awaitReachable("http://shop")
	through := func(target string) string { return "http://shop/?relay=" + url.QueryEscape(target) }
	ask(server, remote.StartLoad{Call: remote.Call{Method: http.MethodPost, URL: through("http://pay/?delay=200ms")}})

	s.protect("shop", payments)
	s.awaitCondition("shop", v1alpha1.ConditionEnforced, v1alpha1.ReasonPodsNeedRestart)
	s.protect("shop", `agent: {restartWorkloads: true}, `+payments)
	s.awaitEnforced()
	s.awaitRollout("shop")

	s.roll("shop")
	s.awaitStatus("shop", HaveField("Agents", "2/2"))
	Expect(server.get(through("http://pay/?id=rolled&fail=1"))).To(haveStatus(http.StatusOK))
	server.expectNoFailedCall()
})

var _ = DescribeTable("A pod with the agent is admitted and runs",
	func(constraint string) {
		s := newSandbox()
		s.dependency("pay")
		s.protect("shop", payments)
		s.apply(constraint)
		sized := func(p *corev1.Pod) {
			size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("100Mi")}
			p.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: size, Limits: size}
		}
		// Neither the quota's status nor the webhook's cache is there at once.
		Eventually(func() error { return cluster.Create(ctx, s.podOf("shop", sized), client.DryRunAll) }).MustPassRepeatedly(5).Should(Succeed())
		Expect(s.start("shop", sized).flaky("http://pay")).To(beRetried())
	},
	Entry("under a ResourceQuota on limits", `{apiVersion: v1, kind: ResourceQuota, metadata: {name: limits},
		spec: {hard: {limits.cpu: "4", limits.memory: 2Gi, requests.cpu: "2", requests.memory: 1Gi}}}`),
	Entry("under a LimitRange", `{apiVersion: v1, kind: LimitRange, metadata: {name: sizes}, spec: {limits: [{
		type: Container, min: {cpu: 50m, memory: 64Mi}, max: {cpu: 200m, memory: 110Mi}, maxLimitRequestRatio: {cpu: "2", memory: "1.5"}}]}}`),
)

var _ = It("adds one agent to a pod that passes the webhook twice, and none to one that opts out", func() {
	s := newSandbox()
	s.protect("shop", payments)
	once := s.admitted("shop")
	Expect(s.admitted("shop", copyOf(once)).Spec).To(Equal(once.Spec))
	Expect(s.admitted("shop", optOut)).NotTo(haveAgent())
})
