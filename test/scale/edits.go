package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/controlplane"
	"github.com/breakwater-dev/breakwater/test/rig"
)

const (
	// Edits of ServicePolicies come one after another, with this pause.
	ownerSpacing = 500 * time.Millisecond
	ownerEdits   = 20
	// defaultsEdits are few, since each has every status written.
	defaultsEdits = 2
)

func (b *bench) patchSpec(ctx context.Context, object client.Object, spec string, args ...any) error {
	return b.plane.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":`+spec+`}`, args...)))
}

// runs reports whether all the workload's agents have such a policy.
func (w *workload) runs(wanted func(*agentconfig.Policy) bool) bool {
	return !slices.ContainsFunc(w.agents, func(a *controlplane.Agent) bool { return !wanted(&a.Policies()[0]) })
}

// timeArrival makes a change, and returns for each workload how long it took from before
// the request until all its agents had the wanted policy.
func timeArrival(ctx context.Context, workloads []*workload, change func() error, wanted func(*agentconfig.Policy) bool) ([]time.Duration, error) {
	began := time.Now()
	if err := change(); err != nil {
		return nil, err
	}
	var samples []time.Duration
	behind := slices.Clone(workloads)
	err := await(ctx, 2*time.Millisecond, func(context.Context) (bool, error) {
		behind = slices.DeleteFunc(behind, func(w *workload) bool { return w.runs(wanted) })
		for len(samples)+len(behind) < len(workloads) {
			samples = append(samples, time.Since(began))
		}
		return len(behind) == 0, nil
	})
	return samples, err
}

func (b *bench) editPolicies(ctx context.Context) ([]figure, error) {
	samples, err := b.timeEach(func(w *workload) error {
		if err := b.patchSpec(ctx, w.policy, `{"defaults":{"retry":{"maxAttempts":2}}}`); err != nil {
			return err
		}
		edited := func(p *agentconfig.Policy) bool { return p.Generation >= w.policy.Generation }
		return await(ctx, 2*time.Millisecond, func(context.Context) (bool, error) { return w.runs(edited), nil })
	})
	if err != nil {
		return nil, err
	}
	return []figure{latency("Edit of a policy to all five agents running it", samples, time.Second)}, nil
}

func (b *bench) editOwners(ctx context.Context) ([]figure, error) {
	samples, err := b.timeOwnerEdits(ctx, b.teams)
	if err != nil {
		return nil, err
	}
	return []figure{latency("Edit of a `ServicePolicy` to each of its callers", samples, time.Second)}, nil
}

// timeOwnerEdits takes the teams in turn, and edits the ServicePolicy of each one's first Service.
func (b *bench) timeOwnerEdits(ctx context.Context, teams []*team) (all []time.Duration, err error) {
	for i := range ownerEdits {
		t, rate := teams[i%len(teams)], 1000+i
		samples, err := timeArrival(ctx, t.workloads,
			func() error { return b.patchSpec(ctx, t.owners[0], `{"rateLimit":{"perSecond":%d}}`, rate) },
			func(p *agentconfig.Policy) bool { return firstDependency(p).RateLimit.PerSecond == float64(rate) })
		if err != nil {
			return nil, err
		}
		all = append(all, samples...)
		rig.Sleep(ctx, ownerSpacing)
	}
	return all, nil
}

// editDefaults changes every policy of the cluster at once.
func (b *bench) editDefaults(ctx context.Context) ([]figure, error) {
	var all []time.Duration
	for i := range defaultsEdits {
		limit := 1000 + i
		samples, err := timeArrival(ctx, b.everyWorkload(),
			func() error {
				return b.patchSpec(ctx, b.defaults, `{"defaults":{"bulkhead":{"maxConcurrent":%d}}}`, limit)
			},
			func(p *agentconfig.Policy) bool { return firstDependency(p).Bulkhead.MaxConcurrent == limit })
		if err != nil {
			return nil, err
		}
		all = append(all, samples...)
		if err := b.settle(ctx); err != nil {
			return nil, err
		}
	}
	return []figure{latency("Edit of the `ResilienceDefaults` to each policy", all, time.Second)}, nil
}

func firstDependency(p *agentconfig.Policy) *agentconfig.Dependency {
	if len(p.Dependencies) > 0 {
		return &p.Dependencies[0]
	}
	return &p.Discovered[0]
}
