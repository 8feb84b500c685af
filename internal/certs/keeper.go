package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
)

// RotateAnnotation on the Secret asks for a Rotation. It is removed when
// that has begun.
const RotateAnnotation = "breakwater.dev/rotate"

// Keeper keeps the Secret current, the webhooks' caBundle equal to it, and its
// certificate in memory. Every replica runs one, since each serves the webhook;
// the API server's optimistic locking settles their races.
type Keeper struct {
	// Client must not read from a cache.
	Client client.Client
	Secret types.NamespacedName
	// Webhook names the mutating and the validating webhook configuration, which need not exist.
	Webhook string
	// Names are the DNS names that the certificate serves.
	Names []string
	// Overlap is the time between the steps of a CA's rotation.
	Overlap time.Duration
	// BundleChanged is called with each new Bundle, never concurrently.
	BundleChanged func(bundle string)

	loaded atomic.Pointer[material]
}

type material struct {
	certificate tls.Certificate
	bundle      string
}

// Bundle returns the trusted CAs in PEM. Sync must have succeeded.
func (k *Keeper) Bundle() string { return k.loaded.Load().bundle }

// Expiry returns that of the served certificate. Sync must have succeeded.
func (k *Keeper) Expiry() time.Time { return k.loaded.Load().certificate.Leaf.NotAfter }

// GetCertificate is for tls.Config. Sync must have succeeded.
func (k *Keeper) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return &k.loaded.Load().certificate, nil
}

// Sync makes one pass.
func (k *Keeper) Sync(ctx context.Context) error {
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultBackoff, lostRace, func() error {
		data, err := k.syncSecret(ctx)
		if err != nil {
			return fmt.Errorf("keep Secret %s: %w", k.Secret, err)
		}
		// A certificate is served only once the API server can verify it.
		if err := k.syncWebhooks(ctx, &admissionv1.MutatingWebhookConfiguration{}, data[BundleKey]); err != nil {
			return fmt.Errorf("set the caBundle of MutatingWebhookConfiguration %s: %w", k.Webhook, err)
		}
		// An upgrade may bring the image first, and this configuration and the right to it later.
		if err := k.syncWebhooks(ctx, &admissionv1.ValidatingWebhookConfiguration{}, data[BundleKey]); err != nil && !apierrors.IsForbidden(err) {
			return fmt.Errorf("set the caBundle of ValidatingWebhookConfiguration %s: %w", k.Webhook, err)
		}
		next := &material{bundle: string(data[BundleKey])}
		if next.certificate, err = tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey]); err != nil {
			return err
		}
		if previous := k.loaded.Swap(next); previous == nil || previous.bundle != next.bundle {
			k.BundleChanged(next.bundle)
		}
		return nil
	})
}

func (k *Keeper) syncSecret(ctx context.Context) (map[string][]byte, error) {
	secret := &corev1.Secret{Type: corev1.SecretTypeTLS}
	secret.Namespace, secret.Name = k.Secret.Namespace, k.Secret.Name
	if err := k.Client.Get(ctx, k.Secret, secret); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	log := ctrl.LoggerFrom(ctx).WithValues("secret", k.Secret.String())
	value, annotated := secret.Annotations[RotateAnnotation]
	asked := Rotation(value)
	if annotated && asked != RotateCA && asked != RotateLeaf {
		log.Error(errors.New(`the value must be "ca" or "leaf"`), "ignoring an annotation", "annotation", RotateAnnotation)
		annotated = false
	}
	data, err := schedule{names: k.Names, overlap: k.Overlap, now: time.Now()}.advance(secret.Data, asked)
	if err != nil || !annotated && maps.EqualFunc(data, secret.Data, bytes.Equal) {
		return data, err
	}
	secret.Data = data
	delete(secret.Annotations, RotateAnnotation)
	if secret.ResourceVersion == "" {
		err = k.Client.Create(ctx, secret)
	} else {
		err = k.Client.Update(ctx, secret)
	}
	if err == nil {
		log.Info("wrote certificates")
	}
	return data, err
}

func (k *Keeper) syncWebhooks(ctx context.Context, config client.Object, bundle []byte) error {
	if err := k.Client.Get(ctx, client.ObjectKey{Name: k.Webhook}, config); err != nil {
		return client.IgnoreNotFound(err)
	}
	patch := client.StrategicMergeFrom(config.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	stale := false
	for _, webhook := range clientConfigs(config) {
		stale = stale || !bytes.Equal(webhook.CABundle, bundle)
		webhook.CABundle = bundle
	}
	if !stale {
		return nil
	}
	return k.Client.Patch(ctx, config, patch)
}

func clientConfigs(config client.Object) (all []*admissionv1.WebhookClientConfig) {
	switch config := config.(type) {
	case *admissionv1.MutatingWebhookConfiguration:
		for i := range config.Webhooks {
			all = append(all, &config.Webhooks[i].ClientConfig)
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		for i := range config.Webhooks {
			all = append(all, &config.Webhooks[i].ClientConfig)
		}
	}
	return all
}

// SetupWithManager repeats Sync whenever one of the objects changes, and in time
// for each step of a rotation. The manager's cache must hold no other Secret
// or webhook configuration.
func (k *Keeper) SetupWithManager(mgr ctrl.Manager) error {
	enqueue := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: k.Secret}}
	})
	return ctrl.NewControllerManagedBy(mgr).Named("certificates").
		WithOptions(controller.Options{NeedLeaderElection: new(false)}).
		Watches(&corev1.Secret{}, enqueue).
		Watches(&admissionv1.MutatingWebhookConfiguration{}, enqueue).
		Watches(&admissionv1.ValidatingWebhookConfiguration{}, enqueue).
		Complete(k)
}

// Reconcile implements reconcile.Reconciler.
func (k *Keeper) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	if err := k.Sync(ctx); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: min(k.Overlap/2, time.Hour)}, nil
}
