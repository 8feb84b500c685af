// Package controlplane runs a real API server and etcd with Breakwater's shipped
// manifests installed, for tests and benchmarks. It has no kubelet and no
// controller manager: a pod runs when a test says so.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/certs"
	"github.com/breakwater-dev/breakwater/internal/injector"
	"github.com/breakwater-dev/breakwater/internal/operator"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// Namespace is the operator's.
const Namespace = "breakwater-system"

// ControlPlane is a running API server.
type ControlPlane struct {
	// Client and Config are an administrator's.
	Client client.Client
	Config *rest.Config
	// Operator has the rights of the shipped ServiceAccount, and no others.
	Operator *envtest.AuthenticatedUser

	env        *envtest.Environment
	kubeconfig string
}

// Path returns the absolute path of a file of the repository.
func Path(relative string) string {
	_, self, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(self), "..", "..", relative)
}

// Start needs $KUBEBUILDER_ASSETS, which hack/control-plane.sh prints.
func Start(ctx context.Context) (*ControlPlane, error) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		return nil, errors.New("no API server to run: export KUBEBUILDER_ASSETS=$(hack/control-plane.sh)")
	}
	c := &ControlPlane{env: &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: 2 * time.Minute}}
	// envtest turns ServiceAccount admission off, and injection interacts with it.
	c.env.ControlPlane.GetAPIServer().Configure().
		Set("advertise-address", "127.0.0.1").Set("service-cluster-ip-range", "10.96.0.0/16").Disable("disable-admission-plugins")
	var err error
	if c.Config, err = c.env.Start(); err != nil {
		return nil, err
	}
	if err := c.install(ctx); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

// Stop ends the API server and etcd.
func (c *ControlPlane) Stop() error { return c.env.Stop() }

func (c *ControlPlane) install(ctx context.Context) error {
	scheme, err := operator.NewScheme()
	if err != nil {
		return err
	}
	c.Config.QPS = -1
	if c.Client, err = client.New(c.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	// The API server's folder is removed when it stops.
	c.kubeconfig = filepath.Join(c.env.ControlPlane.APIServer.CertDir, "admin.kubeconfig")
	if err := os.WriteFile(c.kubeconfig, c.env.KubeConfig, 0o600); err != nil {
		return err
	}
	if c.Operator, err = c.env.AddUser(envtest.User{Name: "system:serviceaccount:" + Namespace + ":" + operator.Name}, &rest.Config{QPS: -1}); err != nil {
		return err
	}
	if _, err := c.Kubectl("apply", "-k", Path("config/default")); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		return c.Client.List(ctx, &v1alpha1.ResiliencePolicyList{}) == nil, nil
	})
}

// Kubectl returns what kubectl prints, warnings included.
func (c *ControlPlane) Kubectl(args ...string) (string, error) {
	own := []string{"--kubeconfig", c.kubeconfig, "--cache-dir", c.kubeconfig + ".cache"}
	output, err := exec.Command(c.env.ControlPlane.KubectlPath, append(own, args...)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %v: %w: %s", args, err, output)
	}
	return string(output), err
}

// RouteWebhook has the API server call the webhooks at a loopback address, since
// no Service has endpoints here.
func (c *ControlPlane) RouteWebhook(address string) error {
	route := func(kind, path string) error {
		_, err := c.Kubectl("patch", kind, operator.WebhookName, "--type=json", "--patch",
			`[{"op":"add","path":"/webhooks/0/clientConfig/service","value":null},{"op":"add","path":"/webhooks/0/clientConfig/url","value":"https://`+address+path+`"}]`)
		return err
	}
	return errors.Join(route("mutatingwebhookconfiguration", injector.WebhookPath), route("validatingwebhookconfiguration", injector.RequirePath))
}

// CreateNamespace also makes the ServiceAccount that a controller manager would.
func (c *ControlPlane) CreateNamespace(ctx context.Context, labels map[string]string) (string, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-", Labels: labels}}
	if err := c.Client.Create(ctx, namespace); err != nil {
		return "", err
	}
	return namespace.Name, c.Client.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "default"}})
}

// AwaitInjection returns once the webhook would give the pod the agent. It fails
// open, so it does not until it has seen the pod's policy.
func (c *ControlPlane) AwaitInjection(ctx context.Context, pod *corev1.Pod) error {
	return rig.Poll(ctx, func() error {
		trial := pod.DeepCopy()
		if err := c.Client.Create(ctx, trial, client.DryRunAll); err != nil || injector.Injected(trial) {
			return err
		}
		return fmt.Errorf("pod %s does not get the agent", pod.Name)
	})
}

// RunPod creates a pod and says that it has been running since the given time.
func (c *ControlPlane) RunPod(ctx context.Context, pod *corev1.Pod, since time.Time) error {
	if err := c.Client.Create(ctx, pod); err != nil {
		return err
	}
	pod.Status.Phase = corev1.PodRunning
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(since)}}
	return c.Client.Status().Update(ctx, pod)
}

// Token returns one of the pod's ServiceAccount, bound to the pod unless it has no name.
func (c *ControlPlane) Token(ctx context.Context, pod *corev1.Pod, audience string) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{audience}}}
	if pod.Name != "" {
		request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "default"}}
	err := c.Client.SubResource("token").Create(ctx, account, request)
	return request.Status.Token, err
}

// OperatorCA returns the operator's roots, in PEM.
func (c *ControlPlane) OperatorCA(ctx context.Context) (string, error) {
	secret := &corev1.Secret{}
	err := c.Client.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: operator.SecretName}, secret)
	return string(secret.Data[certs.BundleKey]), err
}

// LoopbackOptions returns an operator's options with a free port for each listener.
func LoopbackOptions() (operator.Options, error) {
	options := operator.DefaultOptions()
	options.Namespace = Namespace
	for _, address := range []*string{&options.WebhookListen, &options.StreamListen, &options.HealthListen, &options.MetricsListen} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return options, err
		}
		defer listener.Close()
		*address = listener.Addr().String()
	}
	options.StreamAddress = options.StreamListen
	return options, nil
}
