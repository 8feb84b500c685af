package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/config/crd"
)

// validator is the API server's validation code, loaded with the CRD.
type validator struct {
	structural *schema.Structural
	openAPI    validation.SchemaValidator
	rules      *cel.Validator
}

// validators are by kind. Each is loaded when it is first used.
var validators = map[string]func() (*validator, error){
	v1alpha1.Kind:              sync.OnceValues(func() (*validator, error) { return newValidator(crd.ResiliencePolicy) }),
	v1alpha1.ServicePolicyKind: sync.OnceValues(func() (*validator, error) { return newValidator(crd.ServicePolicy) }),
	v1alpha1.DefaultsKind:      sync.OnceValues(func() (*validator, error) { return newValidator(crd.ResilienceDefaults) }),
}

func newValidator(text []byte) (*validator, error) {
	var definition apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(text, &definition); err != nil {
		return nil, err
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(definition.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil); err != nil {
		return nil, err
	}
	structural, err := schema.NewStructural(&props)
	if err != nil {
		return nil, err
	}
	openAPI, _, err := validation.NewSchemaValidator(&props)
	if err != nil {
		return nil, err
	}
	return &validator{structural: structural, openAPI: openAPI, rules: cel.NewValidator(structural, true, celconfig.PerCallLimit)}, nil
}

// isOurs reports whether an object is meant for Breakwater, though it may be misspelled. Other
// projects have a kind named ServicePolicy too.
func isOurs(object *unstructured.Unstructured) bool {
	kind, version := object.GetKind(), object.GetAPIVersion()
	otherProjects := strings.Contains(version, ".") && !strings.Contains(strings.ToLower(version), "breakwater")
	return strings.HasPrefix(version, v1alpha1.GroupVersion.Group) || strings.EqualFold(kind, v1alpha1.Kind) ||
		strings.EqualFold(kind, v1alpha1.DefaultsKind) || strings.EqualFold(kind, v1alpha1.ServicePolicyKind) && !otherProjects
}

// admit decodes an object if `kubectl apply` would be allowed to create it. It returns
// the keys that have no value. The namespace is empty for a kind that has none.
func admit(object *unstructured.Unstructured, namespace string, into metav1.Object) (bare []BareKey, err error) {
	load := validators[object.GetKind()]
	if load == nil || object.GetAPIVersion() != v1alpha1.GroupVersion.String() {
		return nil, fmt.Errorf("apiVersion and kind must be %s and one of %s, not %q and %q", v1alpha1.GroupVersion,
			strings.Join(slices.Sorted(maps.Keys(validators)), ", "), object.GetAPIVersion(), object.GetKind())
	}
	v, err := load()
	if err != nil {
		return nil, fmt.Errorf("load the CRD: %w", err)
	}
	delete(object.Object, "status")
	v.walkSpec(object.Object, func(w written) {
		if w.value == nil {
			bare = append(bare, BareKey{At: w.at, Key: w.key, Type: w.schema.Type})
		}
	})
	if err := v.validate(object.Object, bare); err != nil {
		return nil, err
	}

	data, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	unknown, err := json.UnmarshalStrict(data, into)
	if err := errors.Join(append(unknown, err)...); err != nil {
		return nil, err
	}
	// kubectl drops the namespace that kustomize gives to a cluster-scoped object.
	namespaced := namespace != ""
	if namespaced {
		namespace = cmp.Or(into.GetNamespace(), namespace)
	}
	into.SetNamespace(namespace)
	return bare, apivalidation.ValidateObjectMetaAccessor(into, namespaced, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata")).ToAggregate()
}

func (v *validator) validate(object map[string]any, bare []BareKey) error {
	var unknown []error
	for _, path := range pruning.PruneWithOptions(object, v.structural, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
		unknown = append(unknown, fmt.Errorf("unknown field %q", path))
	}
	if len(unknown) > 0 {
		return errors.Join(unknown...)
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object, v.structural)
	errs := validation.ValidateCustomResource(nil, object, v.openAPI)
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, v.structural, object)...)
	if len(errs) == 0 { // the rules assume the types and limits
		errs, _ = v.rules.Validate(context.Background(), nil, v.structural, object, nil, celconfig.RuntimeCELCostBudget)
	}
	v.addHints(object, bare, errs)
	// The validators walk maps, in no fixed order.
	slices.SortStableFunc(errs, func(a, b *field.Error) int { return cmp.Compare(a.Field, b.Field) })
	return errs.ToAggregate()
}
