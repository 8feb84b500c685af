// Package manifest reads Breakwater's objects, Services and Namespaces from YAML or
// JSON, and checks Breakwater's as an API server with the CRDs installed would.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

// Set is what has been read so far.
type Set struct {
	// Namespace is given to objects that have none.
	Namespace       string
	Policies        []Policy
	ServicePolicies []ServicePolicy
	Defaults        []Defaults
	Services        map[types.NamespacedName]*corev1.Service
	// NamespaceLabels has an entry for each Namespace that was read.
	NamespaceLabels map[string]map[string]string

	// files holds where each of Breakwater's objects came from.
	files map[identity]string
}

type identity struct{ kind, namespace, name string }

// Source says where a valid object came from.
type Source struct {
	File     string
	BareKeys []BareKey

	id identity
}

// BareKey is a field of a spec that has no value. An API server drops it.
type BareKey struct {
	At *field.Path
	// Key is empty for a member of a map, such as a label.
	Key string
	// Type is the schema's, such as "object" or "array".
	Type string
}

// Fault returns err as a fault of the object.
func (s Source) Fault(err error) ObjectError {
	return ObjectError{File: s.File, Object: describe(s.id.kind, s.id.name), Err: err}
}

// Policy is a valid ResiliencePolicy.
type Policy struct {
	*v1alpha1.ResiliencePolicy
	Source
}

// ServicePolicy is a valid ServicePolicy.
type ServicePolicy struct {
	*v1alpha1.ServicePolicy
	Source
}

// Defaults is a valid ResilienceDefaults.
type Defaults struct {
	*v1alpha1.ResilienceDefaults
	Source
}

func describe(kind, name string) string { return fmt.Sprintf("%s %q", kind, name) }

// ObjectError is what is wrong with one object.
type ObjectError struct {
	File string
	// Object is such as `ResiliencePolicy "checkout"`, or "document 2" if that
	// cannot be read.
	Object string
	Err    error
}

func (f ObjectError) Error() string { return fmt.Sprintf("%s: %s: %v", f.File, f.Object, f.Err) }

// ObjectErrors is the error of an input that could be read and has bad objects. The
// Set still gets the good ones.
type ObjectErrors []ObjectError

func (f ObjectErrors) Error() string { return errors.Join(f.Unwrap()...).Error() }

func (f ObjectErrors) Unwrap() []error {
	errs := make([]error, len(f))
	for i := range f {
		errs[i] = f[i]
	}
	return errs
}

// ReadPath reads a file, or the .yaml, .yml and .json files in and below a
// folder, other than hidden ones.
func (s *Set) ReadPath(root string) error {
	documents, err := splitPath(root)
	if err != nil {
		return err
	}
	return s.add(documents)
}

// Read reads every document of one input. Objects of other kinds are skipped.
// Errors start with name.
func (s *Set) Read(name string, r io.Reader) error {
	documents, err := split(name, r)
	if err != nil {
		return err
	}
	return s.add(documents)
}

// add decodes the documents on every core, and keeps their order.
func (s *Set) add(documents []document) error {
	decoded := make([]contents, len(documents))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range documents {
		group.Go(func() error {
			decoded[i] = decode(documents[i], s.Namespace)
			return nil
		})
	}
	_ = group.Wait() // the errors are in the contents

	if s.files == nil {
		s.files = map[identity]string{}
		s.Services = map[types.NamespacedName]*corev1.Service{}
		s.NamespaceLabels = map[string]map[string]string{}
	}
	var faults ObjectErrors
	for _, c := range decoded {
		faults = append(faults, c.faults...)
		for _, object := range c.objects {
			if other, taken := s.files[object.source.id]; taken {
				faults = append(faults, object.source.Fault(fmt.Errorf("metadata.name: %s has a policy of the same name, kind and namespace", other)))
				continue
			}
			s.keep(object)
		}
	}
	if faults != nil {
		return faults
	}
	return nil
}

func (s *Set) keep(object decodedObject) {
	switch value := object.value.(type) {
	case *corev1.Service:
		value.Namespace = cmp.Or(value.Namespace, s.Namespace)
		s.Services[types.NamespacedName{Namespace: value.Namespace, Name: value.Name}] = value
		return
	case *corev1.Namespace:
		s.NamespaceLabels[value.Name] = value.Labels
		return
	case *v1alpha1.ResiliencePolicy:
		s.Policies = append(s.Policies, Policy{value, object.source})
	case *v1alpha1.ServicePolicy:
		s.ServicePolicies = append(s.ServicePolicies, ServicePolicy{value, object.source})
	case *v1alpha1.ResilienceDefaults:
		s.Defaults = append(s.Defaults, Defaults{value, object.source})
	}
	s.files[object.source.id] = object.source.File
}

// ResiliencePolicies returns the policies without their sources.
func (s *Set) ResiliencePolicies() (policies []*v1alpha1.ResiliencePolicy) {
	for _, policy := range s.Policies {
		policies = append(policies, policy.ResiliencePolicy)
	}
	return policies
}

// Len counts Breakwater's own objects.
func (s *Set) Len() int { return len(s.files) }

type decodedObject struct {
	value  metav1.Object
	source Source
}

// contents is what one document holds.
type contents struct {
	file, namespace string

	objects []decodedObject
	faults  ObjectErrors
}

func decode(doc document, namespace string) contents {
	c := contents{file: doc.file, namespace: namespace}
	value, err := doc.parse()
	if err != nil {
		c.faults = ObjectErrors{{File: doc.file, Object: fmt.Sprint("document ", doc.number), Err: err}}
		return c
	}
	// A folder of manifests may also hold lists, such as JSON patches.
	object, _ := value.(map[string]any)
	c.add(&unstructured.Unstructured{Object: object})
	return c
}

func (c *contents) add(object *unstructured.Unstructured) {
	var err error
	kind, version, name := object.GetKind(), object.GetAPIVersion(), object.GetName()
	switch {
	case strings.HasSuffix(kind, "List") && object.IsList():
		err = object.EachListItem(func(item apiruntime.Object) error {
			c.add(item.(*unstructured.Unstructured))
			return nil
		})
	case kind == "Service" && version == "v1":
		err = c.addCore(object, &corev1.Service{})
	case kind == "Namespace" && version == "v1":
		err = c.addCore(object, &corev1.Namespace{})
	case !isOurs(object):
	case kind == v1alpha1.DefaultsKind:
		err = c.addOurs(object, "", &v1alpha1.ResilienceDefaults{})
	case kind == v1alpha1.ServicePolicyKind:
		err = c.addOurs(object, c.namespace, &v1alpha1.ServicePolicy{})
	default:
		err = c.addOurs(object, c.namespace, &v1alpha1.ResiliencePolicy{})
	}
	if err != nil {
		c.faults = append(c.faults, ObjectError{File: c.file, Object: describe(kind, name), Err: err})
	}
}

func (c *contents) addCore(object *unstructured.Unstructured, into metav1.Object) error {
	if err := apiruntime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into); err != nil {
		return err
	}
	c.objects = append(c.objects, decodedObject{value: into})
	return nil
}

func (c *contents) addOurs(object *unstructured.Unstructured, namespace string, into metav1.Object) error {
	bare, err := admit(object, namespace, into)
	if err != nil {
		return err
	}
	id := identity{object.GetKind(), into.GetNamespace(), into.GetName()}
	c.objects = append(c.objects, decodedObject{into, Source{File: c.file, BareKeys: bare, id: id}})
	return nil
}
