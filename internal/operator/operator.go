// Package operator assembles the control plane. Every replica keeps the
// certificates and serves the webhook; the leader also reconciles policies and
// takes the agents' streams.
package operator

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	discoveryclient "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/certs"
	"github.com/breakwater-dev/breakwater/internal/controller"
	"github.com/breakwater-dev/breakwater/internal/endpoints"
	"github.com/breakwater-dev/breakwater/internal/injector"
	"github.com/breakwater-dev/breakwater/internal/stream"
)

// NewScheme returns the built-in types and Breakwater's.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme))
}

// Run runs one replica until ctx ends or it loses the lead.
func Run(ctx context.Context, api *rest.Config, o Options) error {
	if err := o.validate(); err != nil {
		return err
	}
	keeper := &certs.Keeper{
		Secret:  types.NamespacedName{Namespace: o.Namespace, Name: SecretName},
		Webhook: WebhookName,
		Names:   []string{o.serviceHost(), agentconfig.OperatorName},
		Overlap: o.CAOverlap,
	}
	mgr, err := newManager(ctx, api, o, keeper)
	if err != nil {
		return fmt.Errorf("connect to the API server (is the CRD installed?): %w", err)
	}
	hub := stream.NewHub(mgr.GetCache())
	keeper.BundleChanged = hub.SetCA
	if keeper.Client, err = client.New(api, client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()}); err != nil {
		return err
	}
	if err := keeper.Sync(ctx); err != nil {
		return err
	}

	injection := injector.Config{
		Image:             o.AgentImage,
		ImagePullPolicy:   corev1.PullPolicy(o.AgentPullPolicy),
		OperatorAddress:   o.streamAddress(),
		OperatorNamespace: o.Namespace,
	}
	pods := &injector.Webhook{Config: injection, Cache: mgr.GetCache(), OperatorCA: keeper.Bundle}
	mgr.GetWebhookServer().Register(injector.WebhookPath, &webhook.Admission{Handler: pods})
	mgr.GetWebhookServer().Register(injector.RequirePath, &webhook.Admission{Handler: admission.HandlerFunc(pods.Require)})
	discovery, err := discoveryclient.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	events := mgr.GetEventRecorder(Name)
	reconciler := &controller.Reconciler{
		Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Events: events,
		Hub: hub, Endpoints: endpoints.NewWatcher(discovery, hub.SetEndpoints),
		Injector: injection, ClusterDomain: o.ClusterDomain, OperatorCA: keeper.Bundle,
		OperatorService: types.NamespacedName{Namespace: o.Namespace, Name: Name},
	}
	restarter := &controller.Restarter{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Events: events, Injector: injection}
	defer gauges{hub: hub, keeper: keeper, cache: mgr.GetCache()}.register()()
	if err := errors.Join(
		keeper.SetupWithManager(mgr),
		reconciler.SetupWithManager(ctx, mgr),
		restarter.SetupWithManager(mgr),
		mgr.Add(&stream.Server{
			Address: o.StreamListen, GetCertificate: keeper.GetCertificate, Hub: hub, API: mgr.GetClient(),
			AwaitPolicies: reconciler.AwaitPolicies, Refused: refusedStreams.Inc, Log: mgr.GetLogger().WithName("stream"),
		}),
		mgr.AddHealthzCheck("alive", healthz.Ping),
		mgr.AddReadyzCheck("webhook", mgr.GetWebhookServer().StartedChecker()),
		mgr.AddReadyzCheck("cache", cacheSynced(mgr.GetCache())),
	); err != nil {
		return err
	}

	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(o.ShutdownDelay, stop) })
	return mgr.Start(serving)
}

func newManager(ctx context.Context, api *rest.Config, o Options, keeper *certs.Keeper) (ctrl.Manager, error) {
	scheme, err := NewScheme()
	if err != nil {
		return nil, err
	}
	host, port, err := splitAddress(o.WebhookListen)
	if err != nil {
		return nil, err
	}
	named := func(name string) fields.Selector { return fields.OneTermEqualSelector("metadata.name", name) }
	cached := controller.CacheRules()
	cached[&corev1.Secret{}] = cache.ByObject{Namespaces: map[string]cache.Config{o.Namespace: {}}, Field: named(SecretName)}
	cached[&admissionv1.MutatingWebhookConfiguration{}] = cache.ByObject{Field: named(WebhookName)}
	cached[&admissionv1.ValidatingWebhookConfiguration{}] = cache.ByObject{Field: named(WebhookName)}

	mgr, err := ctrl.NewManager(api, ctrl.Options{
		Scheme:         scheme,
		Logger:         ctrl.LoggerFrom(ctx),
		Cache:          cache.Options{ByObject: cached, NewInformer: tolerateMissingKinds(ctx, controller.NewInformer), DefaultTransform: cache.TransformStripManagedFields(), ReaderFailOnMissingInformer: true},
		MapperProvider: mapOptionalKinds,
		// Tests run several replicas in one process.
		Controller:             config.Controller{SkipNameValidation: new(true)},
		Metrics:                metricsserver.Options{BindAddress: o.MetricsListen},
		HealthProbeBindAddress: o.HealthListen,
		WebhookServer: webhook.NewServer(webhook.Options{Host: host, Port: port, TLSOpts: []func(*tls.Config){
			func(c *tls.Config) { c.GetCertificate = keeper.GetCertificate },
		}}),
		LeaderElection:                o.LeaderElect,
		LeaderElectionID:              Name,
		LeaderElectionNamespace:       o.Namespace,
		LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return nil, err
	}
	// Every replica fills its cache at once: for the webhook, and to take over fast.
	for object := range cached {
		if _, err := mgr.GetCache().GetInformer(ctx, object); err != nil {
			return nil, err
		}
	}
	return mgr, nil
}

func cacheSynced(c cache.Cache) healthz.Checker {
	return func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), 500*time.Millisecond)
		defer cancel()
		if !c.WaitForCacheSync(ctx) {
			return errors.New("the cache is still filling")
		}
		return nil
	}
}
