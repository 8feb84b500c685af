package operator

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

// An upgrade may bring the operator's image before the CRDs of ServicePolicy and
// ResilienceDefaults, or before the rights to read them and the validating webhook's
// configuration. Until then the cache holds none of them, and its informers keep trying.
// No reader of the cache needs to know.

// optionalMapper maps the two custom kinds without asking the API server.
type optionalMapper struct {
	meta.RESTMapper
	optional meta.RESTMapper
}

func mapOptionalKinds(config *rest.Config, client *http.Client) (meta.RESTMapper, error) {
	version := v1alpha1.GroupVersion
	optional := meta.NewDefaultRESTMapper([]schema.GroupVersion{version})
	optional.Add(version.WithKind(v1alpha1.ServicePolicyKind), meta.RESTScopeNamespace)
	optional.AddSpecific(version.WithKind(v1alpha1.DefaultsKind), version.WithResource("resiliencedefaults"), version.WithResource("resiliencedefault"), meta.RESTScopeRoot)
	discovered, err := apiutil.NewDynamicRESTMapper(config, client)
	return optionalMapper{RESTMapper: discovered, optional: optional}, err
}

func (m optionalMapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if mapping, err := m.optional.RESTMapping(kind, versions...); err == nil {
		return mapping, nil
	}
	return m.RESTMapper.RESTMapping(kind, versions...)
}

func (m optionalMapper) RESTMappings(kind schema.GroupKind, versions ...string) ([]*meta.RESTMapping, error) {
	if mappings, err := m.optional.RESTMappings(kind, versions...); err == nil {
		return mappings, nil
	}
	return m.RESTMapper.RESTMappings(kind, versions...)
}

type newInformer = func(toolscache.ListerWatcher, runtime.Object, time.Duration, toolscache.Indexers) toolscache.SharedIndexInformer

// tolerateMissingKinds makes the informers of those kinds with listOrNone.
func tolerateMissingKinds(ctx context.Context, next newInformer) newInformer {
	return func(source toolscache.ListerWatcher, object runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		switch object.(type) {
		case *v1alpha1.ServicePolicy, *v1alpha1.ResilienceDefaults, *admissionv1.ValidatingWebhookConfiguration:
			source = listOrNone(ctx, toolscache.ToListerWatcherWithContext(source))
		}
		return next(source, object, resync, indexers)
	}
}

// listOrNone gives an empty list if the kind is not installed or may not be read. The watch
// that follows fails, so the informer lists again, with backoff. Once the kind has been read,
// a refusal is an error as usual: the cache keeps what it has, and callers keep their rules.
func listOrNone(ctx context.Context, source toolscache.ListerWatcherWithContext) toolscache.ListerWatcher {
	log := ctrl.LoggerFrom(ctx)
	var read atomic.Bool
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := source.ListWithContext(ctx, options)
			if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && !read.Load() {
				log.Info("running without a kind: apply this version's CRDs and RBAC", "cause", err.Error())
				return &metainternalversion.List{}, nil
			}
			read.CompareAndSwap(false, err == nil)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			watcher, err := source.WatchWithContext(ctx, options)
			read.CompareAndSwap(false, err == nil)
			return watcher, err
		},
	}
}
