package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/render"
	"github.com/breakwater-dev/breakwater/test/rig"
)

const (
	// calledServices of the wide policy's have had traffic, so its agents report them.
	calledServices = 20
	wideReports    = 100
)

// createWide makes the team whose one policy has allServices.
func (f *fleet) createWide(ctx context.Context, services int) (err error) {
	names := make([]string, services)
	for i := range names {
		names[i] = fmt.Sprintf("service-%04d", i)
	}
	if f.wide, err = f.createTeam(ctx, names); err != nil {
		return err
	}
	f.wide.called = min(services, calledServices)
	all := &v1alpha1.AllServices{Namespaces: []v1alpha1.NamespaceName{v1alpha1.NamespaceName(f.wide.owners[0].Namespace)}}
	return f.createPolicy(ctx, f.wide, "wide", v1alpha1.ResiliencePolicySpec{AllServices: all})
}

// reportCalls has one of the wide policy's agents report the Services that it has called,
// the first of them in the given state.
func (f *fleet) reportCalls(agent int, first agentconfig.BreakerState) {
	called := make([]agentconfig.DependencyState, f.wide.called)
	for i, owner := range f.wide.owners[:f.wide.called] {
		name := fmt.Sprint(owner.Name, ".", owner.Namespace, ".", servicePort)
		called[i] = agentconfig.DependencyState{Name: name, Breaker: agentconfig.BreakerClosed, Enforcement: agentconfig.EnforcementRequests}
	}
	called[0].Breaker = first
	f.wide.workloads[0].agents[agent].Report(func(s *agentconfig.State) {
		for i := range s.Policies {
			s.Policies[i].Dependencies = called
		}
	})
}

func (b *bench) wideName(what string) string {
	return number(float64(len(b.wide.owners))) + " Services in one policy: " + what
}

func (b *bench) editWide(ctx context.Context) ([]figure, error) {
	samples, err := b.timeOwnerEdits(ctx, []*team{b.wide})
	if err != nil {
		return nil, err
	}
	stored := &corev1.ConfigMap{}
	key := client.ObjectKey{Namespace: b.wide.namespace, Name: render.ConfigMapName(b.wide.workloads[0].policy.Name)}
	err = b.plane.Client.Get(ctx, key, stored)
	return []figure{
		latency(b.wideName("edit of a `ServicePolicy`"), samples, time.Second),
		amount(b.wideName("its document"), float64(len(stored.Data[render.DocumentKey]))/1024, "KiB", 0),
	}, err
}

// flapWide measures the reconciles that follow when only an agent's state changes.
func (b *bench) flapWide(ctx context.Context) ([]figure, error) {
	before, err := b.operator.usage()
	if err != nil {
		return nil, err
	}
	// Each agent's breaker opens and then closes, in turn, so all end closed.
	states := []agentconfig.BreakerState{agentconfig.BreakerOpen, agentconfig.BreakerClosed}
	for i := range wideReports {
		b.reportCalls(i/len(states)%agentsPerPolicy, states[i%len(states)])
		rig.Sleep(ctx, 2*eventSpacing)
	}
	after, err := b.operator.usage()
	mean := (after.reconcileSeconds - before.reconcileSeconds) / (after.reconciles - before.reconciles)
	return []figure{amount(b.wideName("mean reconcile while breakers flap"), mean*1000, "ms", 0)}, err
}
