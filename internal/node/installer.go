// Package node is the node installer. It loads the capture table into the
// network namespace of each pod on its node that was injected without an init
// container. It keeps no state and never removes or replaces a table, so
// stopping it changes nothing for a running pod.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/breakwater-dev/breakwater/internal/agent/capture"
	"github.com/breakwater-dev/breakwater/internal/agent/destination"
	"github.com/breakwater-dev/breakwater/internal/agent/resolve"
	"github.com/breakwater-dev/breakwater/internal/injector"
)

const (
	// No event says that a sandbox has started, so its first process is polled for:
	// often for half a minute after each change of the pod, and then slowly.
	fastRetry   = 200 * time.Millisecond
	fastRetries = 150
	slowRetry   = 5 * time.Second
	// failureRetry follows a failure, which is logged each time.
	failureRetry = 10 * time.Second

	workers = 4
)

// Options say which node the installer is on.
type Options struct {
	NodeName string
	// ProcDir is where the node's /proc is mounted.
	ProcDir string
}

// Run serves the node's pods until ctx ends. It fails at once if it lacks a
// capability, so that a rollout stops at the first node.
func Run(ctx context.Context, api *rest.Config, options Options, log *slog.Logger) error {
	processes, err := openProcesses(options.ProcDir)
	if err != nil {
		return err
	}
	if err := checkCapabilities(); err != nil {
		return err
	}
	apiServer, err := destination.APIServer(ctx, resolve.New(nil))
	if err != nil {
		return fmt.Errorf("exempt the API server: %w", err)
	}
	core, err := corev1client.NewForConfig(api)
	if err != nil {
		return fmt.Errorf("connect to the API server: %w", err)
	}
	pods := cache.NewListWatchFromClient(core.RESTClient(), "pods", corev1.NamespaceAll, fields.OneTermEqualSelector("spec.nodeName", options.NodeName))
	log.Info("serving", "node", options.NodeName)
	(&installer{processes: processes, apiServer: apiServer, load: capture.InstallIn, log: log}).run(ctx, pods)
	return nil
}

// checkCapabilities enters the installer's own namespace, and only reads there.
func checkCapabilities() error {
	own, err := os.Open("/proc/self/ns/net")
	if err != nil {
		return err
	}
	defer own.Close()
	_, err = capture.InstalledIn(own)
	return err
}

type installer struct {
	processes *processes
	apiServer []netip.AddrPort
	load      func(network *os.File, rules capture.Rules) (loaded bool, err error)
	log       *slog.Logger
}

func (i *installer) run(ctx context.Context, source cache.ListerWatcher) {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemFastSlowRateLimiter[string](fastRetry, slowRetry, fastRetries))
	// Any change is a reason to look again: a pod whose sandbox is made anew has a new namespace.
	changed := func(pod any) {
		key := cache.MetaObjectToName(pod.(*corev1.Pod)).String()
		queue.Forget(key)
		queue.Add(key)
	}
	pods, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source,
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, pod any) { changed(pod) }},
	})

	var working sync.WaitGroup
	for range workers {
		working.Go(func() {
			for i.serveNext(queue, pods) {
			}
		})
	}
	informer.RunWithContext(ctx)
	queue.ShutDown()
	working.Wait()
}

// serveNext returns false once the queue is shut down.
func (i *installer) serveNext(queue workqueue.TypedRateLimitingInterface[string], pods cache.Store) bool {
	key, shutDown := queue.Get()
	if shutDown {
		return false
	}
	defer queue.Done(key)
	pod, exists, err := pods.GetByKey(key)
	if exists {
		err = i.serve(pod.(*corev1.Pod))
	}
	switch {
	case err == nil:
		queue.Forget(key)
	case errors.Is(err, errNoProcess):
		queue.AddRateLimited(key)
	default:
		i.log.Error("capture is not installed, so the pod's connections go direct", "pod", key, "error", err)
		queue.AddAfter(key, failureRetry)
	}
	return true
}

// serve gives the pod its table, if it should have one and has none.
func (i *installer) serve(pod *corev1.Pod) error {
	uids, wanted := injector.ForNodeInstaller(pod)
	if !wanted || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}
	network, err := i.processes.openNetwork(pod.UID)
	if err != nil {
		return err
	}
	defer network.Close()
	loaded, err := i.load(network, capture.Rules{AgentUID: uids.Agent, ExemptUIDs: uids.Exempt, APIServer: i.apiServer})
	if loaded {
		i.log.Info("capture is installed", "pod", cache.MetaObjectToName(pod).String(), "uid", uids.Agent)
	}
	return err
}
