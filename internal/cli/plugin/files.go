package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/manifest"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// fileNamespace is that of objects in files that have none. It does not come
// from the kubeconfig, so that a file reads the same on every machine.
func (s *session) fileNamespace() string { return cmp.Or(*s.config.Namespace, metav1.NamespaceDefault) }

// files is the -f flag.
type files []string

func (f *files) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP((*[]string)(f), "filename", "f", nil, "a YAML or JSON file, a folder of them, or - for standard input; may be repeated")
}

// read returns the good objects and the faults of the others.
func (f files) read(stdin io.Reader, namespace string) (*manifest.Set, manifest.ObjectErrors, error) {
	if len(f) == 0 {
		return nil, nil, errors.New("name the policies with -f FILE, -f FOLDER or -f -")
	}
	set := &manifest.Set{Namespace: namespace}
	var all manifest.ObjectErrors
	for _, file := range f {
		var err error
		if file == "-" {
			err = set.Read("standard input", stdin)
		} else {
			err = set.ReadPath(file)
		}
		faults, readable := errors.AsType[manifest.ObjectErrors](err)
		if err != nil && !readable {
			return nil, nil, err
		}
		all = append(all, faults...)
	}
	if set.Len()+len(all) == 0 {
		return nil, nil, fmt.Errorf("no object of kind %s, %s or %s in %q", v1alpha1.Kind, v1alpha1.ServicePolicyKind, v1alpha1.DefaultsKind, []string(f))
	}
	return set, all, nil
}

// readValid is read for commands that need a ResiliencePolicy, and cannot go on after a fault.
func (f files) readValid(stdin io.Reader, namespace string) (*manifest.Set, error) {
	set, faults, err := f.read(stdin, namespace)
	if err != nil {
		return nil, err
	}
	// Rendering a policy passes over the faults of what it inherits.
	for _, owner := range set.ServicePolicies {
		if _, err := render.CheckServicePolicy(owner.ServicePolicy, time.Now()); err != nil {
			faults = append(faults, owner.Fault(err))
		}
	}
	for _, defaults := range set.Defaults {
		if err := render.CheckDefaults(defaults.ResilienceDefaults); err != nil {
			faults = append(faults, defaults.Fault(err))
		}
	}
	switch {
	case faults != nil:
		return nil, faults
	case len(set.Policies) == 0:
		return nil, fmt.Errorf("no object of kind %s in %q: the other kinds apply only through one", v1alpha1.Kind, []string(f))
	}
	return set, nil
}

// onePolicy returns the only policy of that name.
func onePolicy(set *manifest.Set, name string) (manifest.Policy, error) {
	named := slices.DeleteFunc(slices.Clone(set.Policies), func(p manifest.Policy) bool { return p.Name != name })
	if len(named) != 1 {
		return manifest.Policy{}, fmt.Errorf("the files hold %d policies named %q", len(named), name)
	}
	return named[0], nil
}

// input is the flags of a command that renders policies from files.
type input struct {
	*session
	files       files
	withCluster bool
}

func (s *session) addInput(cmd *cobra.Command) *input {
	in := &input{session: s}
	in.files.register(cmd)
	cmd.Flags().BoolVar(&in.withCluster, "with-cluster", false, "with -f, take from the cluster the Services, Namespaces, ServicePolicies and ResilienceDefaults that the files lack")
	return in
}

// relatedTo returns what the policies of the files are rendered against.
func (in *input) relatedTo(cmd *cobra.Command, set *manifest.Set) (*related.Objects, error) {
	if !in.withCluster {
		objects := related.New(in.clusterDomain)
		objects.AddFiles(set)
		return objects, nil
	}
	client, _, err := in.connect(nil)
	if err != nil {
		return nil, err
	}
	return client.RelatedToFiles(cmd.Context(), set, in.clusterDomain)
}

// load reads the files and what they are rendered against. Every object is valid by itself.
func (in *input) load(cmd *cobra.Command) (*manifest.Set, *related.Objects, error) {
	set, err := in.files.readValid(cmd.InOrStdin(), in.fileNamespace())
	if err != nil {
		return nil, nil, err
	}
	objects, err := in.relatedTo(cmd, set)
	return set, objects, err
}
