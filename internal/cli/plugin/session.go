package plugin

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/cluster"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// session is the flags that say which cluster and namespace a command is about.
type session struct {
	config        *genericclioptions.ConfigFlags
	allNamespaces bool
	clusterDomain string
}

func newSession(root *cobra.Command) *session {
	s := &session{config: genericclioptions.NewConfigFlags(true)}
	flags := root.PersistentFlags()
	s.config.AddFlags(flags)
	// All of kubectl's connection flags work, and would bury a command's own in its help.
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = flag.Name != "namespace" && flag.Name != "context" && flag.Name != "kubeconfig"
	})
	flags.StringVar(&s.clusterDomain, "cluster-domain", render.DefaultClusterDomain, "the DNS domain of Services, as the operator has it")
	completeFlag(root, "context", s.completeContexts)
	completeFlag(root, "namespace", s.completeNamespaces)
	return s
}

func (s *session) allowAllNamespaces(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
}

// connect returns a client, and the scope of the policy that args start with, or
// of every policy if they are empty.
func (s *session) connect(args []string) (*cluster.Client, cluster.Scope, error) {
	var scope cluster.Scope
	if len(args) > 0 {
		if scope.Name = args[0]; scope.Name == "" {
			return nil, scope, errors.New("the policy's name is empty")
		}
	}
	config, err := s.config.ToRESTConfig()
	if err == nil && !s.allNamespaces {
		scope.Namespace, _, err = s.config.ToRawKubeConfigLoader().Namespace()
	}
	if err != nil {
		return nil, scope, err
	}
	client, err := cluster.New(config)
	return client, scope, err
}

// found is some policies and where they came from.
type found struct {
	client   *cluster.Client
	scope    cluster.Scope
	policies []v1alpha1.ResiliencePolicy
}

// find is connect, and also reads the policies.
func (s *session) find(cmd *cobra.Command, args []string) (f found, err error) {
	if f.client, f.scope, err = s.connect(args); err == nil {
		f.policies, err = f.client.Policies(cmd.Context(), f.scope)
	}
	if err == nil && len(f.policies) == 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "No policies %s.\n", f.scope)
	}
	return f, err
}

// pointers returns the policies as the packages below take them.
func (f found) pointers() []*v1alpha1.ResiliencePolicy {
	policies := make([]*v1alpha1.ResiliencePolicy, len(f.policies))
	for i := range policies {
		policies[i] = &f.policies[i]
	}
	return policies
}

// called reads the Services and ServicePolicies that the policies call. It never fails, since
// commands that are used in an incident can do without them: the cause is in Unread.
func (s *session) called(cmd *cobra.Command, client *cluster.Client, policies ...*v1alpha1.ResiliencePolicy) *related.Objects {
	objects, err := client.Called(cmd.Context(), policies, s.clusterDomain)
	if err != nil {
		objects.Unread = append(objects.Unread, err.Error())
	}
	return objects
}
