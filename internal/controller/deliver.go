package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/render"
	"github.com/breakwater-dev/breakwater/internal/stream"
)

const (
	managedByLabel = "app.kubernetes.io/managed-by"
	managedByValue = "breakwater"
)

// errForeignConfigMap reports a ConfigMap that has the right name and another owner.
var errForeignConfigMap = errors.New("belongs to something else and is left alone: delete it or rename the policy")

// edition is one good rendering of a policy.
type edition struct {
	policy      agentconfig.Policy
	publication *stream.Publication
	selector    *metav1.LabelSelector
	// services holds the Service of each dependency that has one, by the dependency's name.
	services map[string]types.NamespacedName
}

func (r *Reconciler) newEdition(policy agentconfig.Policy, selector *metav1.LabelSelector) (e *edition, err error) {
	e = &edition{policy: policy, selector: selector.DeepCopy(), services: map[string]types.NamespacedName{}}
	e.publication = &stream.Publication{Name: policy.Name, Revision: policy.Revision, Discovered: len(policy.Discovered), Guided: stream.GuidedIn(policy)}
	for dep := range policy.All() {
		if service, ok := render.ServiceOf(dep.Target.Host, r.ClusterDomain); ok {
			e.services[dep.Name] = service
		}
	}
	if e.publication.Selector, err = metav1.LabelSelectorAsSelector(selector); err != nil {
		return nil, err
	}
	e.publication.Document, err = agentconfig.NewDocument(policy).Encode()
	return e, err
}

// publish streams the policy, or its last good edition, and fills in the outcome. It comes
// before any write, so it works even while the API server takes none.
func (r *Reconciler) publish(ctx context.Context, seen *observation, m *memory) error {
	policy := seen.policy
	if err := r.render(ctx, seen, m); err != nil {
		seen.fault = &fault{reason: v1alpha1.ReasonDeliveryFailed, message: err.Error()}
		return err
	}

	seen.fault = m.rendered.fault
	seen.warnings = slices.Clone(m.rendered.warnings)
	if seen.edition = m.edition; m.edition == nil {
		r.withdraw(client.ObjectKeyFromObject(policy))
		r.ledger.settle(m)
		return nil
	}
	r.Hub.Publish(policy.Namespace, m.edition.publication)
	r.followEndpoints(ctx, seen)
	r.ledger.settle(m)
	return nil
}

// store puts the edition in the ConfigMap. Only an error that is worth a retry is returned.
func (r *Reconciler) store(ctx context.Context, seen *observation) error {
	if seen.edition == nil {
		return nil
	}
	err := r.writeConfigMap(ctx, seen.policy, seen.edition)
	foreign := errors.Is(err, errForeignConfigMap)
	switch {
	case err == nil || seen.fault != nil:
	case foreign:
		seen.fault = &fault{reason: v1alpha1.ReasonConfigMapConflict, message: err.Error(), stalled: true}
	default:
		seen.fault = &fault{reason: v1alpha1.ReasonDeliveryFailed, message: err.Error()}
	}
	if foreign {
		return nil
	}
	return err
}

// rendering is what rendering a policy gave, besides its edition.
type rendering struct {
	// version is that of the inputs.
	version  uint64
	warnings []render.Warning
	fault    *fault
}

// render brings the memory's edition up to date. An invalid policy is a fault, and no error.
// Most passes are for a pod or an agent's report, and render nothing.
func (r *Reconciler) render(ctx context.Context, seen *observation, m *memory) error {
	policy := seen.policy
	in, err := r.readInputs(ctx, seen, m.edition)
	seen.overrideEndsIn = in.overrideEndsIn
	if err != nil || m.edition != nil && m.rendered.version == in.version {
		return err
	}
	outcome := rendering{version: in.version}
	result, err := render.Policy(policy, in.Environment)
	selector := &policy.Spec.Selector
	if err != nil {
		outcome.fault = &fault{reason: v1alpha1.ReasonInvalidPolicy, message: err.Error(), stalled: true}
		if m.edition != nil {
			selector = m.edition.selector
			result, err = render.Reissue(m.edition.policy, policy, in.Environment)
		} else if recovered := r.recoverEdition(ctx, policy); recovered != nil {
			// Start again, with the ServicePolicies of the Services that it calls.
			m.edition = recovered
			r.callers.set(client.ObjectKeyFromObject(policy), recovered.calls())
			return r.render(ctx, seen, m)
		}
	}
	if err == nil && (m.edition == nil || m.edition.policy.Revision != result.Policy.Revision) {
		next, err := r.newEdition(result.Policy, selector)
		if err != nil {
			return err
		}
		m.edition = next
		m.published = seen.now
	}
	outcome.warnings = result.Warnings
	m.rendered = outcome
	return nil
}

// recoverEdition returns what an earlier leader left in the ConfigMap, or nil.
func (r *Reconciler) recoverEdition(ctx context.Context, policy *v1alpha1.ResiliencePolicy) *edition {
	configMap := &corev1.ConfigMap{}
	if r.Client.Get(ctx, configMapKey(policy), configMap) != nil || !metav1.IsControlledBy(configMap, policy) {
		return nil
	}
	selector := &metav1.LabelSelector{}
	doc, err := agentconfig.Decode(strings.NewReader(configMap.Data[render.DocumentKey]))
	if err != nil || len(doc.Policies) != 1 || doc.Policies[0].Name != policy.Name || json.Unmarshal([]byte(configMap.Data[render.SelectorKey]), selector) != nil {
		return nil
	}
	recovered, err := r.newEdition(doc.Policies[0], selector)
	if err != nil {
		return nil
	}
	return recovered
}

func configMapKey(policy *v1alpha1.ResiliencePolicy) client.ObjectKey {
	return client.ObjectKey{Namespace: policy.Namespace, Name: render.ConfigMapName(policy.Name)}
}

// writeConfigMap creates the policy's ConfigMap or repairs it.
func (r *Reconciler) writeConfigMap(ctx context.Context, policy *v1alpha1.ResiliencePolicy, e *edition) error {
	key := configMapKey(policy)
	selector, err := json.Marshal(e.selector)
	if err != nil {
		return err
	}
	data := map[string]string{render.DocumentKey: string(e.publication.Document), render.SelectorKey: string(selector), render.CAKey: r.OperatorCA()}
	write := func(from client.Reader) error {
		configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		err := from.Get(ctx, key, configMap)
		switch {
		case apierrors.IsNotFound(err):
			return r.Client.Create(ctx, fill(configMap, policy, data))
		case err != nil:
			return err
		case !belongsTo(configMap, policy):
			return errForeignConfigMap
		case metav1.IsControlledBy(configMap, policy) && configMap.Labels[managedByLabel] == managedByValue && maps.Equal(configMap.Data, data):
			return nil
		}
		return r.Client.Update(ctx, fill(configMap, policy, data))
	}
	err = write(r.Client)
	// The cache may be behind, and never holds a ConfigMap without our label.
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
		err = write(r.Live)
	}
	if err != nil {
		return fmt.Errorf("ConfigMap %s: %w", key.Name, err)
	}
	return nil
}

// belongsTo also accepts the ConfigMap of an earlier policy of the same name,
// and one that a restore from backup has left with no owner.
func belongsTo(configMap *corev1.ConfigMap, policy *v1alpha1.ResiliencePolicy) bool {
	owner := metav1.GetControllerOfNoCopy(configMap)
	if owner == nil {
		return configMap.Labels[managedByLabel] == managedByValue
	}
	return owner.Kind == v1alpha1.Kind && owner.Name == policy.Name && strings.HasPrefix(owner.APIVersion, v1alpha1.GroupVersion.Group+"/")
}

func fill(configMap *corev1.ConfigMap, policy *v1alpha1.ResiliencePolicy, data map[string]string) *corev1.ConfigMap {
	configMap.Labels = labels.Merge(configMap.Labels, labels.Set{managedByLabel: managedByValue})
	configMap.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind, Name: policy.Name, UID: policy.UID, Controller: new(true),
	}}
	configMap.Data, configMap.BinaryData = data, nil
	return configMap
}
