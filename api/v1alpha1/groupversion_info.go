// Package v1alpha1 holds the ResiliencePolicy resource and its validation.
//
// The spec has no schema defaults, so what is stored equals what was applied.
// Every value that the schema admits can be decoded into these types: one bad
// object must not break a client's list of all of them.
//
// +kubebuilder:object:generate=true
// +groupName=breakwater.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The kinds.
const (
	Kind              = "ResiliencePolicy"
	ServicePolicyKind = "ServicePolicy"
	DefaultsKind      = "ResilienceDefaults"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "breakwater.dev", Version: "v1alpha1"}

// AddToScheme registers this API's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &ResiliencePolicy{}, &ResiliencePolicyList{},
		&ServicePolicy{}, &ServicePolicyList{}, &ResilienceDefaults{}, &ResilienceDefaultsList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
