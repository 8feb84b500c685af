package plugin

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/matrix"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/manifest"
)

type matrixOptions struct {
	*input
	output *choice

	policies []*v1alpha1.ResiliencePolicy
	objects  *related.Objects
	// sources is empty unless the policies come from files.
	sources map[*v1alpha1.ResiliencePolicy]manifest.Policy
}

func newMatrixCommand(s *session) *cobra.Command {
	var o matrixOptions
	cmd := &cobra.Command{
		Use:   "matrix [POLICY]",
		Short: "List the effective rules of every dependency and route",
		Long: `List every dependency and route with the rules that it ends up with, once every
layer is applied. -o layers says where each value comes from. With -f it reads files
and needs no cluster.`,
		Example: `  kubectl breakwater matrix -A
  kubectl breakwater matrix checkout -o layers
  kubectl breakwater matrix -f policies/ -o markdown
  kubectl breakwater matrix -A -o mermaid`,
		Args:              arguments(0, 1),
		ValidArgsFunction: s.completePolicy,
		RunE:              o.run,
	}
	s.allowAllNamespaces(cmd)
	o.input = s.addInput(cmd)
	o.output = addOutput(cmd, formatLayers, formatMarkdown, formatMermaid)
	return cmd
}

func (o *matrixOptions) run(cmd *cobra.Command, args []string) error {
	load := o.fromCluster
	if len(o.files) > 0 {
		load = o.fromFiles
	}
	if err := load(cmd, args); err != nil {
		return err
	}
	warn(cmd.ErrOrStderr(), o.objects.Gaps(o.policies)...)
	m := matrix.New()
	m.AllLayers = slices.Contains([]string{formatLayers, formatJSON, formatYAML}, o.output.value)
	var faults manifest.ObjectErrors
	for _, policy := range o.policies {
		warnings, err := m.Add(policy, o.objects)
		for _, warning := range warnings {
			if related.LeavesCallsOut(warning) {
				warn(cmd.ErrOrStderr(), fmt.Sprintf("policy %s/%s: %s", policy.Namespace, policy.Name, warning.Message))
			}
		}
		if source, inFile := o.sources[policy]; err != nil && inFile {
			faults = append(faults, source.Fault(err))
		} else if err != nil {
			warn(cmd.ErrOrStderr(), fmt.Sprintf("policy %s/%s is invalid and left out: %v", policy.Namespace, policy.Name, err))
		}
	}
	var err error
	switch out := cmd.OutOrStdout(); {
	case faults != nil:
		err = faults
	case o.output.value == formatMarkdown:
		_, err = io.WriteString(out, m.Markdown())
	case o.output.value == formatMermaid:
		_, err = io.WriteString(out, m.Mermaid(o.policies, o.objects.Services))
	case o.output.value == formatLayers:
		err = writeText(out, m.ShowLayers)
	default:
		err = write(out, o.output, m, m.Show)
	}
	return err
}

func (o *matrixOptions) fromFiles(cmd *cobra.Command, args []string) error {
	set, objects, err := o.load(cmd)
	if err != nil {
		return err
	}
	o.objects = objects
	o.sources = map[*v1alpha1.ResiliencePolicy]manifest.Policy{}
	for _, policy := range set.Policies {
		if len(args) == 0 || policy.Name == args[0] {
			o.policies, o.sources[policy.ResiliencePolicy] = append(o.policies, policy.ResiliencePolicy), policy
		}
	}
	if o.policies == nil {
		return fmt.Errorf("no policy named %q in %q", args[0], []string(o.files))
	}
	return nil
}

func (o *matrixOptions) fromCluster(cmd *cobra.Command, args []string) error {
	f, err := o.find(cmd, args)
	if err != nil {
		return err
	}
	o.policies = f.pointers()
	o.objects, err = f.client.Related(cmd.Context(), o.policies, o.clusterDomain)
	return err
}
