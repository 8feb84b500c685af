package main

import (
	"context"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// inMemory is a protocol with no sockets, for virtual time. A port is an index of its handlers.
func inMemory() protocol {
	var handlers []handler
	return protocol{
		serve: func(_ context.Context, _ *stage, handle handler) (rig.Port, error) {
			handlers = append(handlers, handle)
			return rig.Port(len(handlers) - 1), nil
		},
		connect: func(_ *stage, port rig.Port) (handler, error) {
			return func(ctx context.Context, r request) int {
				answer := make(chan int, 1)
				go func() { answer <- handlers[port](ctx, r) }()
				select {
				case status := <-answer:
					return status
				case <-ctx.Done():
					return noAnswer
				}
			}, nil
		},
	}
}

func playOnce(t *testing.T, f fault, over protocol, by way) (record, error) {
	t.Helper()
	s, err := newStage()
	rig.Check(t, err)
	defer s.clear()
	p := f.newPlay("the play", over, by)
	err = runTogether(t.Context(), s, 1, p)
	return p.record, err
}

func TestFaultsHaveTheirSizeWithNoAgent(t *testing.T) {
	wantLost := map[string]float64{
		"outage": 23, "route": 0, "shards": 65, "chain": 0, "hang-route": 60, "hang-one": 69, "hang-many": 69,
		"overload": 95, "slower": 0, "surge": 0, "flaky": 10, "quiet": 100, "busy": 100, "crowd": 80,
	}
	for _, f := range faultsWithDefaults {
		t.Run(f.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got, err := playOnce(t, f, inMemory(), direct)
				rig.Check(t, err)
				want, known := wantLost[f.name]
				if !known || math.Abs(got.lost()-want) > want/10 {
					t.Errorf("%s, want about %v%%", callsLost(got), want)
				}
			})
		})
	}
}

func TestCallsKeepTheirRateHoweverSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, err := playOnce(t, fault{
			period: period{length: 10 * time.Second}, traffic: steadily(orders(100)), app: patientApp,
			server: breaks(exactly(0), func(a attempt) bool { return a.id%50 == 0 }, hangs),
		}, inMemory(), direct)
		rig.Check(t, err)
		rig.Equal(t, "calls", len(got.measured()), 1000)
		rig.Equal(t, "most calls in a second", busiest(got.arrivals, time.Second), 100)
		rig.Equal(t, "percent lost", got.lost(), 2)
		rig.Equal(t, "p99", got.measured().p99(untilEnd), patientTimeout)
	})
}

func TestFiguresOfADisturbedPlayAreRefused(t *testing.T) {
	for wantError, disturb := range map[string]func(*call){
		"before the fault": func(c *call) { c.status = noAnswer },
		"too busy":         func(c *call) { c.began += time.Second },
	} {
		p := fault{traffic: oneRoute}.newPlay("no agent", overHTTP, direct)
		for _, c := range p.record.calls {
			c.began, c.status = c.due, http.StatusOK
		}
		rig.Check(t, p.checkConditions())
		for _, c := range p.record.calls[:200] {
			disturb(c)
		}
		err := p.checkConditions()
		if err == nil || !strings.Contains(err.Error(), wantError) {
			t.Errorf("error %v, want %q", err, wantError)
		}
	}
}

// Each call's operation, item and id must reach the server, and its status the caller.
func TestProtocolsCarryCallsThroughAChainOfAgents(t *testing.T) {
	isStruck := func(r request) bool { return r.operation == report && r.item%2 == 0 }
	chain := fault{
		period: period{length: 200 * time.Millisecond}, traffic: steadily(reports(50), orders(50)),
		app: app{timeout: rig.Patience}, relays: 1,
		server: breaks(exactly(0), func(a attempt) bool { return isStruck(a.request) }, fails(http.StatusInternalServerError)),
	}
	for _, over := range []protocol{overHTTP, overGRPC} {
		t.Run(over.name, func(t *testing.T) {
			got, err := playOnce(t, chain, over, viaAgent())
			rig.Check(t, err)
			rig.Equal(t, "some call is struck", slices.ContainsFunc(got.calls, func(c *call) bool { return isStruck(c.request) }), true)
			for _, c := range got.calls {
				want := http.StatusOK
				if isStruck(c.request) {
					want = http.StatusInternalServerError
				}
				if c.status != want || c.attempts != 1 {
					t.Errorf("%+v: status %d after %d attempts, want %d after one", c.request, c.status, c.attempts, want)
				}
			}
		})
	}
}
