package fleet

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

var (
	classic = rule.DefaultBreaker(rule.Classic)
	success = outcome.Result{Outcome: outcome.Success}
)

func (p *pod) allow(t *testing.T) *breaker.Permit {
	t.Helper()
	permit := new(breaker.Permit)
	if err := p.Allow(time.Now(), permit); err != nil {
		t.Fatal(err)
	}
	return permit
}

func (p *pod) play(t *testing.T, calls int, result outcome.Result) {
	t.Helper()
	for range calls {
		p.allow(t).Done(time.Now(), breaker.Report{Result: result})
	}
}

func wantBallot(t *testing.T, b *pod, want agentconfig.Ballot) {
	t.Helper()
	if got := b.Ballot(); got != want {
		t.Fatalf("the ballot is %+v, want %+v", got, want)
	}
}

func TestABreakerInAnOpenFleetProbesOnlyInItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signals := 0
		b := newPod(func() { signals++ })
		follow := func(turn uint64) { b.Follow(agentconfig.FleetOrder{Episode: 1, Turn: turn}) }
		follow(0)
		time.Sleep(time.Hour)
		synctest.Wait()
		wantBallot(t, b, agentconfig.Ballot{Episode: 1, Open: true})

		follow(2)
		probe := b.allow(t)
		wantBallot(t, b, agentconfig.Ballot{Episode: 1, Turn: 2, Probing: true})
		probe.Done(time.Now(), breaker.Report{Result: outcome.Result{Outcome: outcome.Failure}})
		follow(2) // a repeat is no new turn
		time.Sleep(time.Hour)
		synctest.Wait()
		wantBallot(t, b, agentconfig.Ballot{Episode: 1, Turn: 2, Open: true, Tripped: true})
		if signals != 2 {
			t.Errorf("a probe gave %d signals, want one at each end", signals)
		}

		follow(3)
		b.play(t, 3, success)
		follow(3)
		wantBallot(t, b, agentconfig.Ballot{Episode: 1, Turn: 3, Recovered: true})
	})
}

func TestASuccessfulDialIsATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newPod(func() {})
		b.play(t, 5, outcome.DialFailed(nil))
		b.Follow(agentconfig.FleetOrder{Episode: 1})
		b.Reachable()
		b.play(t, 3, success)
		wantBallot(t, b, agentconfig.Ballot{Episode: 1, Recovered: true})
	})
}

func TestOverridesBeatTheFleet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := classic
		b := newPod(func() {})
		b.Follow(agentconfig.FleetOrder{Episode: 1})
		config.Disabled = true
		b.Reconfigure(config)
		b.Follow(agentconfig.FleetOrder{Episode: 2})
		wantBallot(t, b, agentconfig.Ballot{})

		config.Disabled, config.HeldOpenUntil = false, time.Now().Add(time.Minute)
		b.Reconfigure(config)
		b.Follow(agentconfig.FleetOrder{Episode: 3, Turn: 4})
		b.Follow(agentconfig.FleetOrder{Recovered: true})
		wantBallot(t, b, agentconfig.Ballot{Open: true})
		time.Sleep(time.Minute)
		synctest.Wait()
		wantBallot(t, b, agentconfig.Ballot{})
	})
}
