package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/breakwater-dev/breakwater/test/rig"
	"github.com/breakwater-dev/breakwater/test/stack"
)

// Each of the fleet's pods calls at random times. The breakers stay open for 1 s
// and not 30, so that a minute holds the probes of a half-hour outage.
const (
	fleetPods, fleetCallsPerSecond = 50, 2
	fleetHealthy, fleetOutage      = 10 * time.Second, time.Minute
	// fleetTripping is the start of the outage, by whose end every breaker has opened.
	fleetTripping = 10 * time.Second
)

// deadForAFleet has real agents on a real operator's stream. Each has two
// dependencies that differ only in their breaker's scope.
var deadForAFleet = scenario{
	name: "fleet", title: "50 agents, fleet breaker",
	run: func(ctx context.Context, s *stage) ([]row, error) {
		var unguarded, proxied, perPod, asFleet casualty
		all := []*casualty{&unguarded, &proxied, &perPod, &asFleet}
		for _, c := range all {
			var err error
			if c.port, err = s.serve(ctx, c.serve); err != nil {
				return nil, err
			}
		}
		agents, err := s.runFleet(ctx, perPod.port, asFleet.port)
		if err != nil {
			return nil, err
		}
		for _, a := range agents {
			ports, err := viaHAProxy("option httpchk", "default-server check inter 1s observe layer7 error-limit 5 on-error mark-down")(ctx, s, overHTTP, proxied.port)
			if err != nil {
				return nil, err
			}
			proxy := &url.URL{Scheme: "http", Host: a.Proxy.Addr()}
			unguarded.addCaller(s, unguarded.port, nil)
			proxied.addCaller(s, ports[0], nil)
			perPod.addCaller(s, perPod.port, proxy)
			asFleet.addCaller(s, asFleet.port, proxy)
		}

		dies := time.Now().Add(fleetHealthy)
		ctx, stop := context.WithDeadline(ctx, dies.Add(fleetOutage))
		defer stop()
		pods := traffic{callers: fleetPods, flows: []flow{{perSecond: fleetPods * fleetCallsPerSecond}}}
		var callers sync.WaitGroup
		for _, c := range all {
			c.dies.Store(&dies)
			callers.Go(func() { pods.plan(period{fleetHealthy, fleetOutage}).offer(ctx, dies, patientTimeout, c.call) })
		}
		spread, err := timeSpread(ctx, agents, dies)
		callers.Wait()
		early, late := asFleet.counts()
		aloneEarly, aloneLate := perPod.counts()
		share := func(part, whole int) float64 { return float64(part) / float64(whole) }
		return []row{{
			direct: unguarded.String(), haproxy: proxied.String(),
			agent: fmt.Sprintf("%s against %s per pod: %.3f (%.2f in the first %v, %.2f after); all open %v after the quorum",
				&asFleet, &perPod, share(early+late, aloneEarly+aloneLate), share(early, aloneEarly), fleetTripping, share(late, aloneLate), spread),
			target: "a fifth of the calls that per-pod breakers let through", met: 5*(early+late) <= aloneEarly+aloneLate,
		}}, err
	},
}

// casualty is a dependency that answers 503 once it has died, and counts the calls
// that reach it from then on: each once, whatever its retries, and health checks too.
type casualty struct {
	port    rig.Port
	callers []func(ctx context.Context, id int) int
	dies    atomic.Pointer[time.Time]

	mu          sync.Mutex
	seen        map[string]bool
	early, late int
}

func (c *casualty) serve(w http.ResponseWriter, r *http.Request) {
	dies := c.dies.Load()
	if dies == nil || time.Now().Before(*dies) {
		return
	}
	w.WriteHeader(http.StatusServiceUnavailable)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seen == nil {
		c.seen = map[string]bool{}
	}
	switch id := r.URL.RawQuery; {
	case id != "" && c.seen[id]:
	case time.Since(*dies) < fleetTripping:
		c.early++
	case time.Since(*dies) < fleetOutage:
		c.late++
	}
	c.seen[r.URL.RawQuery] = true
}

func (c *casualty) counts() (early, late int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.early, c.late
}

func (c *casualty) String() string {
	early, late := c.counts()
	return fmt.Sprint(early+late, " calls")
}

func (c *casualty) addCaller(s *stage, port rig.Port, proxy *url.URL) {
	transport := &http.Transport{Proxy: http.ProxyURL(proxy)}
	s.atEnd(transport.CloseIdleConnections)
	c.callers = append(c.callers, func(ctx context.Context, id int) int {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, port.URL(fmt.Sprint("/?", id)), nil) // the URL is well formed
		return send(transport, request)
	})
}

func (c *casualty) call(ctx context.Context, planned *call) int {
	return c.callers[planned.caller](ctx, planned.id)
}

// runFleet starts a control plane, the operator and the agents.
func (s *stage) runFleet(ctx context.Context, perPod, asFleet rig.Port) ([]*stack.Agent, error) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		assets, err := rig.Script(ctx, "", "hack/control-plane.sh")
		if err = errors.Join(err, os.Setenv("KUBEBUILDER_ASSETS", strings.TrimSpace(assets))); err != nil {
			return nil, err
		}
	}
	ctrllog.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	cluster, err := stack.Start(ctx, s.dir)
	if err != nil {
		return nil, err
	}
	s.atEnd(func() { _ = cluster.Stop() })
	namespace, err := cluster.CreateNamespace(ctx, nil)
	if err != nil {
		return nil, err
	}
	if err := cluster.Apply(namespace, fmt.Sprintf(`{apiVersion: breakwater.dev/v1alpha1, kind: ResiliencePolicy, metadata: {name: shop}, spec: {
  selector: {matchLabels: {app: shop}}, defaults: {circuitBreaker: {openDuration: 1s}}, dependencies: [
    {name: fleet, host: 127.0.0.1, port: %d, circuitBreaker: {scope: Fleet}},
    {name: alone, host: 127.0.0.1, port: %d}]}}`, asFleet, perPod)); err != nil {
		return nil, err
	}
	agents := make([]*stack.Agent, fleetPods)
	for i := range agents {
		if agents[i], err = cluster.RunAgent(ctx, namespace, fmt.Sprint("shop-", i), "shop"); err != nil {
			return nil, err
		}
		s.atEnd(agents[i].Kill)
	}
	return agents, nil
}

// timeSpread waits for the fleet to open. It returns the time from the trip that
// made the quorum to the last breaker that the fleet opened.
func timeSpread(ctx context.Context, agents []*stack.Agent, dies time.Time) (time.Duration, error) {
	for time.Sleep(time.Until(dies)); ; time.Sleep(50 * time.Millisecond) {
		state, err := agents[0].Admin.State()
		if err = errors.Join(err, ctx.Err()); err != nil {
			return 0, fmt.Errorf("wait for the fleet to open: %w", err)
		}
		if state.Policies[0].Dependencies[0].Fleet.Episode != 0 {
			break
		}
	}
	time.Sleep(300 * time.Millisecond) // for the other agents, and short of the first probes
	var trips []time.Time
	var first, last, quorum time.Time
	for _, a := range agents {
		state, err := a.Admin.State()
		if err != nil {
			return 0, err
		}
		switch dep := state.Policies[0].Dependencies[0]; {
		case dep.Fleet.Episode == 0:
			return 0, fmt.Errorf("pod %s was not opened with the fleet", a.Pod.Name)
		case dep.Fleet.Tripped:
			trips = append(trips, dep.Since)
		case dep.ByFleet && dep.Fleet.Open:
			if first.IsZero() || dep.Since.Before(first) {
				first = dep.Since
			}
			if dep.Since.After(last) {
				last = dep.Since
			}
		}
	}
	for _, trip := range trips {
		if !trip.After(first) && trip.After(quorum) {
			quorum = trip
		}
	}
	return last.Sub(quorum), nil
}
