package plugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/matrix"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/manifest"
	"github.com/breakwater-dev/breakwater/internal/render"
)

type renderOptions struct {
	*input
	output     *choice
	secretsDir string
}

func newRenderCommand(s *session) *cobra.Command {
	var o renderOptions
	cmd := &cobra.Command{
		Use:   "render -f FILE",
		Short: "Check policies and print the document that an agent runs",
		Long: `Check policies as the API server and the operator would, and print the document
that an agent runs, with every inherited value resolved. No cluster is needed.
-o layers says where each value comes from instead.

ServicePolicies, ResilienceDefaults and Namespaces in the input apply as in a cluster.
Services give their ports and ClusterIPs; one that is not there is matched by
name. Objects of other kinds are skipped.`,
		Example: `  kubectl breakwater render -f policy.yaml > agent.json
  kustomize build overlays/prod | kubectl breakwater render -f - -o layers`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	o.input = s.addInput(cmd)
	o.output = addChoice(cmd, "output", "o", "the format", formatJSON, formatLayers)
	cmd.Flags().StringVar(&o.secretsDir, "secrets-dir", agentconfig.SecretsDir, "where the agent finds TLS files, as DIR/<secret>/ca.crt, tls.crt and tls.key")
	return cmd
}

func (o *renderOptions) run(cmd *cobra.Command) error {
	set, objects, err := o.load(cmd)
	if err != nil {
		return err
	}
	doc, err := o.document(set, objects, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if o.output.value == formatJSON {
		return writeDocument(cmd.OutOrStdout(), doc)
	}
	m := matrix.New()
	m.AllLayers = true
	for _, policy := range set.Policies {
		if _, err := m.Add(policy.ResiliencePolicy, objects); err != nil {
			return policy.Fault(err)
		}
	}
	return writeText(cmd.OutOrStdout(), m.ShowLayers)
}

func (o *renderOptions) document(set *manifest.Set, objects *related.Objects, stderr io.Writer) (agentconfig.Document, error) {
	doc := agentconfig.NewDocument()
	// The agent may run in another folder.
	secretsDir, err := filepath.Abs(o.secretsDir)
	if err != nil {
		return doc, fmt.Errorf("--secrets-dir: %w", err)
	}
	warn(stderr, objects.Gaps(set.ResiliencePolicies())...)
	now := time.Now()
	for _, policy := range set.Policies {
		if slices.ContainsFunc(doc.Policies, func(other agentconfig.Policy) bool { return other.Name == policy.Name }) {
			return doc, policy.Fault(errors.New("metadata.name: another namespace has a policy of the same name, and an agent knows its policies by name"))
		}
		env := objects.Environment(policy.Namespace, now)
		env.SecretsDir = secretsDir
		result, err := render.Policy(policy.ResiliencePolicy, env)
		if err != nil {
			return doc, policy.Fault(err)
		}
		// Offline, a Service that is not in the input may well exist, so nothing is said of it.
		assumed, err := render.Policy(policy.ResiliencePolicy, objects.Assuming(policy.ResiliencePolicy).Environment(policy.Namespace, now))
		if err != nil {
			return doc, policy.Fault(err)
		}
		for _, warning := range assumed.Warnings {
			warn(stderr, policy.Fault(errors.New(warning.Message)).Error())
		}
		doc.Policies = append(doc.Policies, result.Policy)
	}
	for _, policy := range agentconfig.Merge(doc.Policies) {
		for _, conflict := range policy.Conflicts {
			fmt.Fprintf(stderr, "warning: in a pod that both select, dependency %q of policy %q loses %s to policy %q\n",
				conflict.Dependency, policy.Name, conflict.Over, conflict.Winner)
		}
	}
	return doc, nil
}

// writeDocument spells everything out, so that a diff of it can be read. If that is
// more than an agent reads, it packs the document as the operator does.
func writeDocument(w io.Writer, doc agentconfig.Document) error {
	out, err := indented(agentconfig.Marshal(doc))
	if err == nil && out.Len() > agentconfig.MaxDocumentBytes {
		out, err = indented(doc.Encode())
	}
	if err == nil {
		_, err = out.WriteTo(w)
	}
	return err
}

func indented(data []byte, err error) (*bytes.Buffer, error) {
	out := &bytes.Buffer{}
	if err == nil {
		err = json.Indent(out, data, "", "  ")
	}
	out.WriteByte('\n')
	return out, err
}
