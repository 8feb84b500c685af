package controller

import (
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// The operator's suite shows that each edit is rendered.
func TestAPassWithNoNewInputRendersNothingEvenUnderAnOverride(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	ledger := metav1.ObjectMeta{Namespace: "shop", Name: "ledger"}
	service := &corev1.Service{ObjectMeta: ledger, Spec: corev1.ServiceSpec{ClusterIP: "10.0.0.1", Ports: []corev1.ServicePort{{Port: 80}}}}
	owner := &v1alpha1.ServicePolicy{ObjectMeta: ledger}
	owner.Annotations = map[string]string{v1alpha1.OverridePrefix + v1alpha1.OverrideAll: "Open until " + epoch.Add(time.Hour).Format(time.RFC3339)}
	policy := &v1alpha1.ResiliencePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "all"}}
	policy.Spec.AllServices = &v1alpha1.AllServices{}
	r := &Reconciler{Client: fake.NewClientBuilder().WithScheme(scheme).WithObjects(service, owner).Build()}

	var m memory
	// A new rendering replaces the warnings, and so this mark.
	mark := render.Warning{Reason: "Mark"}
	rendersAt := func(elapsed time.Duration) bool {
		m.rendered.warnings = []render.Warning{mark}
		if err := r.render(t.Context(), &observation{policy: policy, now: epoch.Add(elapsed)}, &m); err != nil {
			t.Fatal(err)
		}
		return !slices.Contains(m.rendered.warnings, mark)
	}
	if !rendersAt(0) || m.edition.policy.Discovered[0].Override == nil {
		t.Fatal("the first pass did not render the override")
	}
	owner.Status.Callers = 1
	if err := r.Client.Update(t.Context(), owner); err != nil {
		t.Fatal(err)
	}
	if rendersAt(time.Minute) {
		t.Error("it rendered again, though only time and a status had changed")
	}
	if !rendersAt(time.Hour) || m.edition.policy.Discovered[0].Override != nil {
		t.Error("the override outlived its end")
	}
}
