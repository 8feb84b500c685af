// Podcache measures the operator's peak memory when it starts in a cluster with
// many full-size pods. Each argument is an operator's binary. It exits 1 if one
// exceeds the memory limit of config/manager.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/breakwater-dev/breakwater/internal/operator"
	"github.com/breakwater-dev/breakwater/test/controlplane"
	"github.com/breakwater-dev/breakwater/test/rig"
)

func main() {
	pods := flag.Int("pods", 30000, "how many pods the cluster has")
	flag.Parse()
	if err := run(*pods, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(pods int, binaries []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	plane, err := controlplane.Start(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	if err := createPods(ctx, plane, pods); err != nil {
		return fmt.Errorf("create pods: %w", err)
	}
	for _, binary := range binaries {
		err = errors.Join(err, measure(ctx, plane, binary))
	}
	return err
}

func createPods(ctx context.Context, plane *controlplane.ControlPlane, count int) error {
	namespace, err := plane.CreateNamespace(ctx, nil)
	if err != nil {
		return err
	}
	template := &corev1.Pod{}
	text, err := os.ReadFile(controlplane.Path("test/podcache/pod.yaml"))
	if err := errors.Join(err, yaml.UnmarshalStrict(text, template)); err != nil {
		return err
	}
	template.Namespace = namespace
	// No operator runs yet to answer it.
	if _, err := plane.Kubectl("delete", "mutatingwebhookconfiguration", operator.WebhookName); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i := range count {
		group.Go(func() error {
			pod := template.DeepCopy()
			pod.Name = fmt.Sprintf("%s%05d", pod.GenerateName, i)
			err := plane.Client.Create(ctx, pod)
			if err == nil && i%5000 == 0 {
				log.Printf("pod %d of %d takes %d bytes in protobuf", i+1, count, pod.Size())
			}
			return err
		})
	}
	return group.Wait()
}

func measure(ctx context.Context, plane *controlplane.ControlPlane, binary string) error {
	shipped := &appsv1.Deployment{}
	if err := plane.Client.Get(ctx, client.ObjectKey{Namespace: controlplane.Namespace, Name: operator.Name}, shipped); err != nil {
		return err
	}
	container := shipped.Spec.Template.Spec.Containers[0]
	o, err := controlplane.LoopbackOptions()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "podcache")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	kubeconfig := filepath.Join(dir, "kubeconfig")
	credentials, err := plane.Operator.KubeConfig()
	if err := errors.Join(err, os.WriteFile(kubeconfig, credentials, 0o600)); err != nil {
		return err
	}

	cmd := exec.Command(binary, "--kubeconfig", kubeconfig, "--namespace", o.Namespace, "--webhook-listen", o.WebhookListen,
		"--stream-listen", o.StreamListen, "--health-listen", o.HealthListen, "--metrics-listen", o.MetricsListen)
	for _, variable := range container.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	start := time.Now()
	process, err := rig.StartServer(ctx, cmd, func() error { return nil })
	if err != nil {
		return err
	}
	defer process.Kill()
	if err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 5*time.Minute, true, func(context.Context) (bool, error) {
		_, err := rig.Fetch("http://" + o.HealthListen + "/readyz")
		return err == nil, nil
	}); err != nil {
		return fmt.Errorf("wait for %s to be ready: %w", binary, err)
	}
	ready := time.Since(start).Round(time.Second)
	// The leader's controllers start now, and each is told of every pod.
	time.Sleep(10 * time.Second)

	proc, err := procfs.NewProc(process.PID())
	if err != nil {
		return err
	}
	status, err := proc.NewStatus()
	if err != nil {
		return err
	}
	limit := container.Resources.Limits.Memory()
	fmt.Printf("%s: ready in %s, peak RSS %d MiB, limit %s\n", binary, ready, status.VmHWM>>20, limit)
	if limit.CmpInt64(int64(status.VmHWM)) < 0 {
		return fmt.Errorf("%s exceeds its memory limit", binary)
	}
	return nil
}
