package plugin

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/breakwater-dev/breakwater/internal/cli/plugin/override"
)

// A completion that fails offers nothing: a shell has nowhere to show an error.

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}

func offer(names []string, typed string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
}

func (s *session) completeContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	config, _ := s.config.ToRawKubeConfigLoader().RawConfig()
	return offer(slices.Sorted(maps.Keys(config.Contexts)), typed)
}

// completeNamespaces offers those that have a policy.
func (s *session) completeNamespaces(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	s.allNamespaces = true
	f, _ := s.find(cmd, nil)
	var names []string
	for i := range f.policies {
		names = append(names, f.policies[i].Namespace)
	}
	return offer(slices.Compact(names), typed)
}

// completePolicy completes a command whose one argument is a policy.
func (s *session) completePolicy(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if len(args) == 0 {
		f, _ := s.find(cmd, nil)
		for i := range f.policies {
			names = append(names, f.policies[i].Name)
		}
	}
	return offer(names, typed)
}

// completeWithin completes a policy, and then one of the names that it has.
func (s *session) completeWithin(names func(*cobra.Command, found) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) != 1 {
			return s.completePolicy(cmd, args, typed)
		}
		f, err := s.find(cmd, args)
		if err != nil {
			return offer(nil, typed)
		}
		return offer(names(cmd, f), typed)
	}
}

// completeOverride completes a policy and then one of its subjects, or a Service or a route of one.
func (s *session) completeOverride(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	names, directive := s.completeWithin(func(cmd *cobra.Command, f found) []string {
		policy := &f.policies[0]
		return override.Subjects(s.called(cmd, f.client, policy).Expand(policy))
	})(cmd, args, typed)
	client, scope, err := s.connect(nil)
	if len(args) > 0 || err != nil {
		return names, directive
	}
	owners, _ := client.ServicePolicies(cmd.Context(), scope.Namespace)
	for i := range owners {
		service := servicePrefix + owners[i].Name
		names = append(names, service)
		for _, route := range owners[i].Spec.Routes {
			if strings.HasPrefix(typed, service) {
				names = append(names, service+"/"+string(route.Name))
			}
		}
	}
	return offer(names, typed)
}

// completePod offers the pods that have an agent and a policy.
func (s *session) completePod(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if f, err := s.find(cmd, nil); err == nil && len(args) == 0 {
		agents, _ := f.client.Agents(cmd.Context(), f.scope, f.policies)
		for _, pod := range agents {
			names = append(names, pod.Name)
		}
	}
	return offer(names, typed)
}
