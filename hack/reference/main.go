// Command reference rewrites the field reference at the end of each kind's pages in
// docs. The Go types give the order, and the CRD, which is made from their comments,
// gives the text and the limits.
package main

import (
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/config/crd"
)

const marker = "<!-- `make generate` writes the rest of this page from the comments in api/v1alpha1. -->\n"

type schema = apiextensionsv1.JSONSchemaProps

func main() {
	if err := errors.Join(
		rewrite("docs/policies.md", crd.ResiliencePolicy, top[v1alpha1.ResiliencePolicySpec]("spec")),
		rewrite("docs/status.md", crd.ResiliencePolicy, top[v1alpha1.ResiliencePolicyStatus]("status")),
		rewrite("docs/service-policies.md", crd.ServicePolicy, top[v1alpha1.ServicePolicySpec]("spec"), top[v1alpha1.ServicePolicyStatus]("status")),
		rewrite("docs/resilience-defaults.md", crd.ResilienceDefaults, top[v1alpha1.ResilienceDefaultsSpec]("spec"), top[v1alpha1.ResilienceDefaultsStatus]("status")),
	); err != nil {
		log.Fatal(err)
	}
}

// top returns the section of one of a kind's top fields. rewrite gives it its schema.
func top[T any](field string) section { return section{title: field, goType: reflect.TypeFor[T]()} }

// section is the table of one struct, under the name of its first use.
type section struct {
	title  string
	goType reflect.Type
	schema schema
}

type page struct {
	strings.Builder
	titles map[reflect.Type]string
	// input means that users write the fields.
	input bool
}

func rewrite(path string, manifest []byte, roots ...section) error {
	var definition apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(manifest, &definition); err != nil {
		return err
	}
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	prose, _, found := strings.Cut(string(old), marker)
	if !found {
		return fmt.Errorf("%s lacks the line %q", path, marker)
	}
	p := &page{titles: map[reflect.Type]string{}}
	for _, root := range roots {
		root.schema = definition.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties[root.title]
		p.input = root.title == "spec"
		p.write(root)
	}
	return os.WriteFile(path, []byte(prose+marker+p.String()), 0o644)
}

func (p *page) write(s section) {
	fmt.Fprintf(p, "\n### %s\n\n| Field | Type | Meaning |\n|---|---|---|\n", s.title)
	var below []section
	for _, field := range reflect.VisibleFields(s.goType) {
		if field.Anonymous {
			continue
		}
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		property := s.schema.Properties[name]
		goType, element, kind := field.Type, property, ""
		if goType.Kind() == reflect.Slice {
			element, kind = *property.Items.Schema, "list of "
		}
		if goType.Kind() == reflect.Slice || goType.Kind() == reflect.Pointer {
			goType = goType.Elem()
		}
		if goType.Kind() == reflect.Struct && goType.PkgPath() == s.goType.PkgPath() {
			if p.titles[goType] == "" {
				p.titles[goType] = p.freeTitle(name, s.title)
				below = append(below, section{p.titles[goType], goType, element})
			}
			kind += fmt.Sprintf("[%s](#%s)", p.titles[goType], strings.ToLower(strings.ReplaceAll(p.titles[goType], ".", "")))
		} else {
			kind += describe(goType, element)
		}
		if p.input && slices.Contains(s.schema.Required, name) {
			kind += ", required"
		}
		fmt.Fprintf(p, "| `%s` | %s | %s |\n", name, kind, strings.Join(strings.Fields(property.Description), " "))
	}
	for _, next := range below {
		p.write(next)
	}
}

func (p *page) freeTitle(name, parent string) string {
	if slices.Contains(slices.Collect(maps.Values(p.titles)), name) {
		return parent + "." + name
	}
	return name
}

func describe(goType reflect.Type, s schema) string {
	switch {
	case s.Minimum != nil && s.Maximum != nil:
		return fmt.Sprintf("%s, %.0f to %.0f", s.Type, *s.Minimum, *s.Maximum)
	case goType == reflect.TypeFor[v1alpha1.Duration](), goType == reflect.TypeFor[v1alpha1.Quantity]():
		return strings.ToLower(goType.Name())
	case goType == reflect.TypeFor[v1alpha1.GRPCCode]():
		return "gRPC status name"
	case goType == reflect.TypeFor[intstr.IntOrString]():
		return "integer or name"
	case goType.Kind() == reflect.Map:
		return "map"
	case goType.Kind() == reflect.Struct:
		return goType.Name()
	}
	return s.Type
}
