// Package fields_test follows each field of a dependency from the CRD to the code that
// acts on it, so that no field is accepted and then does nothing.
package fields_test

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/explain"
	"github.com/breakwater-dev/breakwater/internal/injector"
	"github.com/breakwater-dev/breakwater/internal/render"
)

var (
	// refused is in the CRD's types, and its validation refuses it.
	refused = regexp.MustCompile(`^fallback\.queue\.`)
	// onlyItsBlock is a field that has no effect but to let its block be written empty.
	onlyItsBlock = regexp.MustCompile(`hedge\.disabled$`)
	// unexplained fields say which calls the rules are for, where they go, or stand for
	// other fields. They are no rules themselves.
	unexplained = regexp.MustCompile(`^(name|service|host|ports?|protocol|localPort|tls|tier|profile|match|idempotent|streaming)\b|Secret$`)
)

func TestEveryFieldOfADependencyReachesTheCodeThatRunsCalls(t *testing.T) {
	policy, read := readPolicy(t), fieldsThatAreRead(t)
	whole, err := deliver(policy)
	if err != nil {
		t.Fatal(err)
	}
	written := map[string]bool{}
	eachField("", reflect.ValueOf(policy.Spec.Dependencies), func(path string, field reflect.Value) {
		written[path] = true
		value := reflect.ValueOf(field.Interface())
		field.SetZero()
		defer field.Set(value)
		without, err := deliver(policy)
		if err != nil || onlyItsBlock.MatchString(path) {
			return // it is required, so something has looked at it
		}
		changed := differences(reflect.ValueOf(whole), reflect.ValueOf(without), "")
		if !slices.ContainsFunc(changed, func(name string) bool { return read[name] }) {
			t.Errorf("%s changes %v in the agent's document, and the agent reads none of that", path, changed)
		}
	})
	for _, path := range paths("", reflect.TypeFor[v1alpha1.Dependency]()) {
		if !written[path] && !refused.MatchString(path) {
			t.Errorf("policy.yaml does not write %s", path)
		}
	}
}

func TestExplainShowsEveryRuleUnderItsNameInThePolicy(t *testing.T) {
	caller := explain.Caller{Pod: &corev1.Pod{}, Settings: injector.Combine([]*v1alpha1.ResiliencePolicy{readPolicy(t)})}
	var shown []string
	for _, url := range []string{"localhost:9001", "grpc://localhost:9001", "routed.test", "routed.test/all", "tcp://store.test:5432"} {
		call, err := explain.ParseCall("POST", url, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, value := range caller.Explain(call).Match.Values {
			shown = append(shown, value.Field)
		}
	}
	var rules []string
	for _, path := range paths("", reflect.TypeFor[v1alpha1.Dependency]()) {
		path = strings.TrimPrefix(path, "routes.")
		rules = append(rules, path)
		summarised := regexp.MustCompile(`^(fault|fallback\.(failover|static))\b`).FindString(path)
		if !slices.Contains(shown, path) && !slices.Contains(shown, summarised) && !unexplained.MatchString(path) && !onlyItsBlock.MatchString(path) {
			t.Errorf("explain does not show %s", path)
		}
	}
	for _, field := range shown {
		if !slices.ContainsFunc(rules, func(path string) bool { return strings.HasPrefix(path+".", field+".") }) {
			t.Errorf("explain shows %s, which no policy can write", field)
		}
	}
}

func readPolicy(t *testing.T) *v1alpha1.ResiliencePolicy {
	t.Helper()
	policy := new(v1alpha1.ResiliencePolicy)
	data, err := os.ReadFile("policy.yaml")
	if err == nil {
		err = yaml.UnmarshalStrict(data, policy)
	}
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

// deliver returns the dependencies as an agent would read them.
func deliver(policy *v1alpha1.ResiliencePolicy) ([]agentconfig.Dependency, error) {
	result, err := render.Policy(policy, render.Environment{})
	if err != nil {
		return nil, err
	}
	data, err := agentconfig.NewDocument(result.Policy).Encode()
	if err != nil {
		return nil, err
	}
	doc, err := agentconfig.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return doc.Policies[0].Dependencies, nil
}

// isBlock reports whether a type holds fields, directly or as a pointer or list.
func isBlock(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct && strings.Contains(t.PkgPath(), "breakwater")
}

func join(path string, field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return strings.Trim(path+"."+name, ".")
}

// paths lists the fields below a type, such as "routes.retry.maxAttempts".
func paths(path string, t reflect.Type) (all []string) {
	switch {
	case !isBlock(t):
		return []string{path}
	case t.Kind() != reflect.Struct:
		return paths(path, t.Elem())
	}
	for field := range t.Fields() {
		all = append(all, paths(join(path, field), field.Type)...)
	}
	return all
}

// eachField visits the fields that are written below a value.
func eachField(path string, value reflect.Value, visit func(string, reflect.Value)) {
	switch {
	case value.IsZero():
	case !isBlock(value.Type()):
		visit(path, value)
	case value.Kind() == reflect.Pointer:
		eachField(path, value.Elem(), visit)
	case value.Kind() == reflect.Slice:
		for _, element := range value.Seq2() {
			eachField(path, element, visit)
		}
	default:
		for field, below := range value.Fields() {
			eachField(join(path, field), below, visit)
		}
	}
}

// differences returns the Go names of the innermost fields in which a and b differ.
func differences(a, b reflect.Value, name string) (names []string) {
	switch {
	case reflect.DeepEqual(a.Interface(), b.Interface()):
	case !isBlock(a.Type()) || a.Kind() != reflect.Struct && (a.IsNil() || b.IsNil()):
		names = []string{name}
	case a.Kind() == reflect.Pointer:
		names = differences(a.Elem(), b.Elem(), name)
	case a.Kind() == reflect.Slice:
		for i := range a.Len() {
			names = append(names, differences(a.Index(i), b.Index(i), name)...)
		}
	default:
		for field, value := range a.Fields() {
			names = append(names, differences(value, b.FieldByIndex(field.Index), field.Name)...)
		}
	}
	return names
}

// fieldsThatAreRead returns the names that follow a dot in the code that runs calls.
// Validation and defaults do not count.
func fieldsThatAreRead(t *testing.T) map[string]bool {
	t.Helper()
	read, inert := map[string]bool{}, regexp.MustCompile(`Validate|Default|NeedsClassic`)
	scan := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		ast.Inspect(file, func(node ast.Node) bool {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				read[selector.Sel.Name] = true
			}
			function, ok := node.(*ast.FuncDecl)
			return !ok || !inert.MatchString(function.Name.Name)
		})
		return nil
	}
	for _, folder := range []string{"agent", "breaker", "executor", "queue", "rule"} {
		if err := filepath.WalkDir("../../internal/"+folder, scan); err != nil {
			t.Fatal(err)
		}
	}
	return read
}
