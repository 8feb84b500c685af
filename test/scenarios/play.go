package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

const (
	// maxWarmUpLoss is the percentage of calls that may be lost before the fault.
	maxWarmUpLoss = 5
	// A busy machine begins calls late, and slows the servers too. These bound the p99 of that lateness.
	warnLateness, maxLateness = 50 * time.Millisecond, 500 * time.Millisecond
)

// play is one fault, over one protocol and by one way, with servers of its own.
type play struct {
	name    string
	fault   fault
	over    protocol
	by      way
	callers []caller
	// record is complete, and no longer changes, once run has returned.
	record record

	mu sync.Mutex // guards faultBegins and the record's attempts
	// faultBegins is zero unless the play is running.
	faultBegins time.Time
}

func (f fault) newPlay(name string, over protocol, by way) *play {
	period := cmp.Or(f.period, usualPeriod)
	return &play{name: name, fault: f, over: over, by: by, record: record{period: period, calls: f.traffic.plan(period)}}
}

// setUp starts the dependencies, the relays and the callers, and what is between them.
func (p *play) setUp(ctx context.Context, s *stage) error {
	behave := p.fault.server(ctx)
	handlers := make([]handler, p.fault.traffic.dependencies())
	for i := range handlers {
		handlers[i] = func(ctx context.Context, r request) int { return behave(ctx, p.arrive(i, r)) }
	}
	ports, err := p.serve(ctx, s, handlers)
	if err != nil {
		return err
	}
	for range p.fault.relays {
		clients, err := p.connect(ctx, s, ports)
		if err != nil {
			return err
		}
		for i, client := range clients {
			handlers[i] = func(ctx context.Context, r request) int { return cmp.Or(client(ctx, r), http.StatusBadGateway) }
		}
		ports, err = p.serve(ctx, s, handlers)
		if err != nil {
			return err
		}
	}
	for range max(p.fault.traffic.callers, 1) {
		clients, err := p.connect(ctx, s, ports)
		if err != nil {
			return err
		}
		p.callers = append(p.callers, p.fault.app.newCaller(clients))
	}
	return nil
}

func (p *play) serve(ctx context.Context, s *stage, handlers []handler) (ports []rig.Port, _ error) {
	for _, handle := range handlers {
		port, err := p.over.serve(ctx, s, handle)
		if err != nil {
			return nil, err
		}
		ports = append(ports, port)
	}
	return ports, nil
}

// connect returns a client for each server. They share a new agent or HAProxy, as in one pod.
func (p *play) connect(ctx context.Context, s *stage, servers []rig.Port) (clients []handler, _ error) {
	ports, err := p.by(ctx, s, p.over, servers...)
	if err != nil {
		return nil, err
	}
	for _, port := range ports {
		client, err := p.over.connect(s, port)
		if err != nil {
			return nil, err
		}
		clients = append(clients, client)
	}
	return clients, nil
}

// arrive records an attempt. A health check has no id, and so no call.
func (p *play) arrive(dependency int, r request) attempt {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := attempt{request: r, dependency: dependency, at: -forever}
	var number int
	if !p.faultBegins.IsZero() {
		a.at = time.Since(p.faultBegins)
		p.record.arrivals = append(p.record.arrivals, a.at)
		if r.id != 0 {
			c := p.record.calls[r.id-1]
			c.attempts++
			number = c.attempts
		}
	}
	a.luck = rand.New(rand.NewPCG(uint64(r.id), uint64(number)))
	return a
}

func (p *play) setFaultBegins(t time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faultBegins = t
}

func (p *play) run(ctx context.Context) error {
	faultBegins := time.Now().Add(p.record.period.warmUp)
	p.setFaultBegins(faultBegins)
	p.record.calls.offer(ctx, faultBegins, p.fault.app.timeout, func(ctx context.Context, c *call) int { return p.callers[c.caller](ctx, c) })
	p.setFaultBegins(time.Time{})
	return ctx.Err()
}

// checkConditions returns an error if the figures would show something other than the fault.
func (p *play) checkConditions() error {
	lateness := p.record.calls.p99(func(c *call) time.Duration { return c.began - c.due })
	if lateness > maxLateness {
		return fmt.Errorf("the machine is too busy: calls with %s began %v late", p.name, lateness)
	}
	if lateness > warnLateness {
		fmt.Fprintf(os.Stderr, "scenarios: %s/%s: the machine is busy: calls with %s began %v late\n", p.fault.name, p.over.name, p.name, lateness)
	}
	warmUp := p.record.calls.where(func(c *call) bool { return c.began+c.took < 0 })
	if len(warmUp) > 0 && warmUp.lost() > maxWarmUpLoss {
		return fmt.Errorf("with %s, %.1f%% of the calls were lost before the fault", p.name, warmUp.lost())
	}
	return nil
}
