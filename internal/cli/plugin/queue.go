package plugin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/queues"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/queue"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// queueOptions say how the queue commands find a policy and reach its brokers.
type queueOptions struct {
	*session
	files      files
	secretsDir string
	address    string
}

func newQueueCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "queue",
		Short: "List and redrive the writes that fallback.queue has stored",
		Long: `List and redrive the writes that fallback.queue has stored. These commands log in
to the policy's broker with the policy's Secrets, which you must be able to get.`,
		Example: `  kubectl port-forward -n messaging service/nats 4222 &
  kubectl breakwater queue list checkout --address 127.0.0.1:4222`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	o := &queueOptions{session: s}
	for _, sub := range []*cobra.Command{o.newListCommand(), o.newRedriveCommand(), o.newDiscardCommand()} {
		o.files.register(sub)
		sub.Flags().StringVar(&o.address, "address", "", "a host:port to dial in place of the broker's, such as a port-forward")
		sub.Flags().StringVar(&o.secretsDir, "secrets-dir", "", "read Secrets from DIR/<secret>/<key>, not from the cluster")
		sub.ValidArgsFunction = s.completeWithin(queueing)
		cmd.AddCommand(sub)
	}
	return cmd
}

// queueing lists the dependencies that have a queue.
func queueing(_ *cobra.Command, f found) (names []string) {
	for _, dep := range f.policies[0].Spec.Dependencies {
		if slices.ContainsFunc(dep.Fallbacks(), func(fallback v1alpha1.Fallback) bool { return fallback.Queue != nil }) {
			names = append(names, string(dep.Name))
		}
	}
	return names
}

func (o *queueOptions) newListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list POLICY [DEPENDENCY]",
		Short:   "Show the pending writes and the dead letters, oldest first",
		Example: "  kubectl breakwater queue list checkout payments",
		Args:    arguments(1, 2),
	}
	format := addOutput(cmd)
	limit := cmd.Flags().Uint16("limit", 20, "the most writes to show of each stream")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var listing queues.Listing
		err := o.eachQueue(cmd, args, func(q *queue.Queue, dependency string) error {
			return listing.Add(cmd.Context(), q, dependency, int(*limit))
		})
		if err != nil {
			return err
		}
		return write(cmd.OutOrStdout(), format, listing, func(screen *display.Screen) { listing.Show(screen, time.Now()) })
	}
	return cmd
}

func (o *queueOptions) newRedriveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redrive POLICY DEPENDENCY (ID... | --all)",
		Short: "Have dead letters delivered again, or pending writes at once",
		Long: `Have dead letters delivered again. With --pending, end the delay of writes that
still wait. Either way a write keeps its id and idempotency key, and its maxAge starts anew.`,
		Example: "  kubectl breakwater queue redrive checkout payments --all",
	}
	return o.acting(cmd, "Redrove", (*queue.Queue).Redrive)
}

func (o *queueOptions) newDiscardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "discard POLICY DEPENDENCY (ID... | --all)",
		Short:   "Delete dead letters, or pending writes, for good",
		Example: "  kubectl breakwater queue discard checkout payments 7JQ3V2XKD4TMLZ5RWB6NHCYAEF",
	}
	return o.acting(cmd, "Discarded", (*queue.Queue).Remove)
}

// acting makes cmd do something to the writes that its arguments choose.
func (o *queueOptions) acting(cmd *cobra.Command, did string, act func(*queue.Queue, context.Context, queue.Stream, *queue.Message) error) *cobra.Command {
	all := cmd.Flags().Bool("all", false, "every write of the stream")
	pending := cmd.Flags().Bool("pending", false, "pending writes, not dead letters")
	cmd.Args = arguments(2, math.MaxInt)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, ids, stream := cmd.Context(), args[2:], queue.Dead
		if *all == (len(ids) > 0) {
			return errors.New("name the writes by their ids, or with --all")
		}
		if *pending {
			stream = queue.Pending
		}
		return o.eachQueue(cmd, args[:2], func(q *queue.Queue, _ string) error {
			done, err := queues.Each(ctx, q, stream, ids, func(m *queue.Message) error { return act(q, ctx, stream, m) })
			fmt.Fprintf(cmd.OutOrStdout(), "%s %s.\n", did, display.Count(done, string(stream)+" write", string(stream)+" writes"))
			return err
		})
	}
	return cmd
}

// eachQueue connects to those of the policy, or of its one dependency, that args name.
func (o *queueOptions) eachQueue(cmd *cobra.Command, args []string, use func(q *queue.Queue, dependency string) error) error {
	policy, err := o.policy(cmd, args[0])
	if err != nil {
		return err
	}
	// A queue depends on no other object, and a dependency with named ports must not go missing.
	env := related.New(o.clusterDomain).Assuming(policy).Environment(policy.Namespace, time.Now())
	env.SecretsDir = o.secretsDir
	rendered, err := render.Policy(policy, env)
	if err != nil {
		return err
	}
	deps := slices.DeleteFunc(rendered.Policy.Dependencies, func(dep agentconfig.Dependency) bool {
		return dep.QueueStore() == nil || len(args) > 1 && dep.Name != args[1]
	})
	switch {
	case len(deps) == 0 && len(args) > 1:
		return fmt.Errorf("policy %q has no dependency %q with a fallback.queue", policy.Name, args[1])
	case len(deps) == 0:
		return fmt.Errorf("policy %q has no fallback.queue", policy.Name)
	}
	access := o.access(cmd.Context(), policy.Namespace)
	for _, dep := range deps {
		q, err := queue.Connect(dep.QueueStore().Broker, access)
		if o.address == "" && queue.Unreachable(err) {
			err = fmt.Errorf("%w\nfrom outside the cluster, run `kubectl port-forward` to the broker and pass --address", err)
		}
		if err == nil {
			err = use(q, dep.Name)
			q.Close()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", dep.Name, err)
		}
	}
	return nil
}

func (o *queueOptions) policy(cmd *cobra.Command, name string) (*v1alpha1.ResiliencePolicy, error) {
	if len(o.files) == 0 {
		f, err := o.find(cmd, []string{name})
		if err != nil {
			return nil, err
		}
		return &f.policies[0], nil
	}
	set, err := o.files.readValid(cmd.InOrStdin(), o.fileNamespace())
	if err != nil {
		return nil, err
	}
	named, err := onePolicy(set, name)
	return named.ResiliencePolicy, err
}

// access asks the cluster for nothing until a Secret is needed.
func (o *queueOptions) access(ctx context.Context, namespace string) queue.Access {
	access := queue.Access{Client: "kubectl-breakwater", ReadFile: os.ReadFile}
	if o.address != "" {
		access.Dialer = detour(o.address)
	}
	if o.secretsDir == "" {
		secrets := sync.OnceValues(func() (func(string) ([]byte, error), error) {
			client, _, err := o.connect(nil)
			return client.SecretFiles(ctx, namespace), err
		})
		access.ReadFile = func(path string) ([]byte, error) {
			read, err := secrets()
			if err != nil {
				return nil, fmt.Errorf("without --secrets-dir, Secrets come from the cluster: %v", err) //nolint:errorlint // A missing kubeconfig is no missing key.
			}
			return read(path)
		}
	}
	return access
}

// detour dials its own address whatever is asked for, so that TLS still verifies the broker's name.
type detour string

func (d detour) Dial(network, _ string) (net.Conn, error) {
	return net.DialTimeout(network, string(d), queue.Timeout)
}
