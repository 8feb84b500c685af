package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// fault describes a scenario on loopback. The same calls are played over each protocol
// with no agent, through HAProxy, and through the agent with each trial's policy.
type fault struct {
	name, title string
	// protocols are HTTP/1.1 and gRPC, unless set.
	protocols []protocol
	// period is usualPeriod, unless set.
	period  period
	traffic traffic
	app     app
	// relays are services between the callers and each dependency. They pass calls on
	// by the same way as the callers.
	relays int
	server server

	// haproxy has settings beyond haproxyDefaults.
	haproxy []string
	trials  []trial
	// measure words a way's result for the table.
	measure func(record) string
	// waysAtOnce, unless zero, gives the scenario the machine to itself, and has only so
	// many of its ways play together. That is for where milliseconds matter.
	waysAtOnce int
}

var usualPeriod = period{warmUp: 10 * time.Second, length: 30 * time.Second}

// policy is the agent's rules for each dependency, as lines of YAML.
type policy struct {
	title string
	rules []string
}

// trial is one row of the table.
type trial struct {
	policy policy
	target target
	// baseline, unless nil, is what the target compares with in place of no agent.
	baseline *policy
	// avoidable says that protection could save half of the calls that are lost with no agent.
	avoidable bool
}

// scenarios returns one for each protocol.
func (f fault) scenarios() (all []scenario) {
	protocols := f.protocols
	if protocols == nil {
		protocols = []protocol{overHTTP, overGRPC}
	}
	for _, over := range protocols {
		s := scenario{name: f.name + "/" + over.name, title: f.title}
		if f.waysAtOnce == 0 {
			ways, retriesByRelays := 2+len(f.trials), int(math.Pow(3, float64(f.relays)))
			s.load = int64(f.traffic.perSecond() * ways * retriesByRelays)
		}
		s.run = func(ctx context.Context, s *stage) ([]row, error) { return f.compare(ctx, s, over) }
		all = append(all, s)
	}
	return all
}

// compare plays every way, and judges each trial.
func (f fault) compare(ctx context.Context, s *stage, over protocol) ([]row, error) {
	var plays []*play
	add := func(name string, by way) *play {
		plays = append(plays, f.newPlay(name, over, by))
		return plays[len(plays)-1]
	}
	unguarded, proxied := add("no agent", direct), add("HAProxy", viaHAProxy(f.haproxy...))
	agents, baselines := make([]*play, len(f.trials)), slices.Repeat([]*play{unguarded}, len(f.trials))
	for i, t := range f.trials {
		agents[i] = add("the agent", viaAgent(t.policy.rules...))
		if t.baseline != nil {
			baselines[i] = add("the agent with "+t.baseline.title, viaAgent(t.baseline.rules...))
		}
	}
	if err := runTogether(ctx, s, cmp.Or(f.waysAtOnce, len(plays)), plays...); err != nil {
		return nil, err
	}
	for _, p := range plays {
		if err := p.checkConditions(); err != nil {
			return nil, err
		}
	}

	rows := make([]row, len(f.trials))
	for i, t := range f.trials {
		agent, baseline := agents[i].record, baselines[i].record
		rows[i] = row{
			policy: t.policy.title,
			direct: f.measure(unguarded.record), haproxy: f.measure(proxied.record), agent: f.measure(agent),
			target: t.target.text, met: t.target.met(agent, baseline),
		}
		if t.baseline != nil {
			rows[i].agent += fmt.Sprintf("; %s with %s", f.measure(baseline), t.baseline.title)
		}
		if t.avoidable {
			rows[i].halved = halved(agent.lost(), unguarded.record.lost(), proxied.record.lost())
		}
	}
	return rows, nil
}

// runTogether starts every program first, so that plays which run at once meet the
// same machine at the same point of the fault.
func runTogether(ctx context.Context, s *stage, atOnce int, plays ...*play) error {
	for _, p := range plays {
		if err := p.setUp(ctx, s); err != nil {
			return fmt.Errorf("set up %s: %w", p.name, err)
		}
	}
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, p := range plays {
		group.Go(func() error { return p.run(ctx) })
	}
	return group.Wait()
}
