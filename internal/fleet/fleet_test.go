package fleet

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

const (
	openFor = 30 * time.Second // the built-in value
	// tick is how long a message takes, either way.
	tick = 10 * time.Millisecond
)

// pod is a real breaker, with a caller and a stream that a test moves.
type pod struct {
	*breaker.Set
	*Member
	// A busy pod makes a call every tick, which fails if the pod is broken.
	busy, broken bool
	ordered      bool
	sent         agentconfig.Ballot
	arrived      int
}

func newPod(onProbing func()) *pod {
	set := breaker.NewSet(classic, breaker.Listener{})
	return &pod{Set: set, Member: NewMember(set, onProbing), ordered: true}
}

type cluster struct {
	t     *testing.T
	mu    sync.Mutex
	fleet *Fleet[*pod]
	pods  []*pod
	down  bool
	// orders counts those that were sent.
	orders int
}

// inCluster runs a test on idle pods that are spread over nodes in turn.
func inCluster(t *testing.T, pods, nodes int, test func(*cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t}
		c.fleet = New(&c.mu, func(p *pod) { p.ordered = true })
		c.fleet.Configure(Rules{QuorumPercent: 20, Breaker: classic})
		c.fleet.Count(Census{Pods: pods, Nodes: nodes})
		for i := range pods {
			c.add(fmt.Sprint("node", i%nodes))
		}
		test(c)
	})
}

func (c *cluster) add(node string) *pod {
	p := newPod(func() {})
	c.pods = append(c.pods, p)
	c.with(func() { c.fleet.Join(p, node) })
	return p
}

func (c *cluster) with(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func busy(pods ...*pod) {
	for _, p := range pods {
		p.busy = true
	}
}

func (c *cluster) run(d time.Duration) {
	for range d / tick {
		time.Sleep(tick)
		synctest.Wait()
		c.with(func() {
			for _, p := range c.pods {
				c.step(p)
			}
		})
	}
}

func (c *cluster) step(p *pod) {
	if ballot := p.Ballot(); ballot != p.sent {
		p.sent = ballot
		c.fleet.Cast(p, ballot)
	}
	if p.ordered {
		p.ordered = false
		c.orders++
		p.Follow(c.fleet.Order(p))
	}
	if !p.busy {
		return
	}
	if permit := new(breaker.Permit); p.Allow(time.Now(), permit) == nil {
		p.arrived++
		result := outcome.Result{Outcome: outcome.Success}
		if c.down || p.broken {
			result.Outcome = outcome.Failure
		}
		permit.Done(time.Now(), breaker.Report{Result: result})
	}
}

// want takes a letter for each pod: closed, half-open, open, or opened by the fleet.
func (c *cluster) want(states string) {
	c.t.Helper()
	var got strings.Builder
	for _, p := range c.pods {
		if status := p.Status(); status.State == breaker.Open && status.Imposed {
			got.WriteByte('f')
		} else {
			got.WriteByte("cho"[status.State])
		}
	}
	if got.String() != states {
		c.t.Fatalf("the breakers are %s, want %s", &got, states)
	}
}

// arrivals returns how many calls have got through since it was last asked, and from which pods.
func (c *cluster) arrivals() (calls int, from []int) {
	for i, p := range c.pods {
		if p.arrived > 0 {
			calls, from, p.arrived = calls+p.arrived, append(from, i), 0
		}
	}
	return calls, from
}

func TestAQuorumOpensTheRestAndAnyNewPod(t *testing.T) {
	inCluster(t, 15, 3, func(c *cluster) {
		c.down = true
		busy(c.pods[:2]...)
		c.run(time.Second)
		c.want("ooccccccccccccc")
		busy(c.pods[2])
		c.run(100 * time.Millisecond)
		c.want("oooffffffffffff")
		late := c.add("node0")
		c.run(tick)
		if status := late.Status(); !status.Imposed || status.Reason != "opened by the fleet: 3 of 15 pods saw the dependency fail" {
			t.Errorf("a new pod is %+v", status)
		}
	})
}

func TestTroubleThatIsNotTheDependencysOpensNoFleet(t *testing.T) {
	t.Run("one pod of two", func(t *testing.T) {
		inCluster(t, 2, 1, func(c *cluster) {
			c.pods[0].broken = true
			busy(c.pods...)
			c.run(time.Second)
			c.want("oc")
		})
	})
	t.Run("all the pods of one node", func(t *testing.T) {
		inCluster(t, 6, 2, func(c *cluster) {
			c.pods[0].broken, c.pods[2].broken, c.pods[4].broken = true, true, true
			busy(c.pods...)
			c.run(time.Second)
			c.want("ocococ")
		})
	})
	t.Run("the first few to reach a new leader", func(t *testing.T) {
		inCluster(t, 3, 3, func(c *cluster) {
			c.with(func() { c.fleet.Count(Census{Pods: 50, Nodes: 3}) })
			c.down = true
			busy(c.pods[:2]...)
			c.run(time.Second)
			c.want("ooc")
		})
	})
}

func TestAFewProbeInTurnAndTheirSuccessClosesAll(t *testing.T) {
	inCluster(t, 50, 5, func(c *cluster) {
		c.down = true
		busy(c.pods...)
		c.run(time.Second)
		c.arrivals()
		var probers []int
		for range 4 {
			c.run(openFor)
			calls, from := c.arrivals()
			if calls != maxProbers || slices.ContainsFunc(from, func(i int) bool { return slices.Contains(probers, i) }) {
				t.Fatalf("%d probes came from pods %v, after %v", calls, from, probers)
			}
			probers = append(probers, from...)
		}
		c.down = false
		c.run(openFor)
		c.want(strings.Repeat("c", 50))

		c.down = true // they have succeeded since, so their word counts again
		c.run(10 * time.Second)
		if c.pods[0].Ballot().Episode == 0 {
			t.Error("a second outage did not open the fleet")
		}
	})
}

func TestIdleProbersDoNotKeepTheFleetOpen(t *testing.T) {
	inCluster(t, 100, 5, func(c *cluster) {
		c.down = true
		busy(c.pods[:20]...)
		c.run(time.Second)
		for _, p := range c.pods[1:] {
			p.busy = false
		}
		c.down = false
		c.run(openFor + 5*probePatience)
		c.want(strings.Repeat("c", 100))
	})
}

func TestASlowProbeIsWaitedForButNotForEver(t *testing.T) {
	inCluster(t, 10, 5, func(c *cluster) {
		c.down = true
		busy(c.pods[:2]...)
		c.run(100 * time.Millisecond)
		c.pods[0].busy, c.pods[1].busy = false, false
		c.run(openFor + 100*time.Millisecond)
		c.want("oohhffffff")
		if err := c.pods[2].Allow(time.Now(), new(breaker.Permit)); err != nil {
			t.Fatal(err)
		}
		c.run(openFor - time.Second)
		c.want("oohhffffff")
		c.run(2 * time.Second)
		if status := c.pods[4].Status(); status.State != breaker.HalfOpen {
			t.Errorf("a probe that never ends keeps the others %v", status.State)
		}
	})
}

func TestPodsThatOthersHaveProvedWrongDoNotOpenTheFleetAgain(t *testing.T) {
	inCluster(t, 6, 3, func(c *cluster) {
		c.pods[0].broken, c.pods[1].broken = true, true
		busy(c.pods...)
		c.run(time.Second)
		c.want("ooffff")
		c.run(openFor)
		for range 20 {
			c.run(openFor/4 + time.Second)
			c.want("oocccc")
		}
	})
}

func TestWithoutOrdersEachPodDecidesAlone(t *testing.T) {
	inCluster(t, 4, 2, func(c *cluster) {
		c.down = true
		busy(c.pods[:2]...)
		c.run(time.Second)
		c.want("ooff")
		for _, p := range c.pods {
			p.busy = false
			c.with(func() { c.fleet.Leave(p) })
			p.Follow(agentconfig.FleetOrder{})
		}
		c.want("oocc")
		c.run(openFor)
		c.want("hhcc")
		c.add("node0")
		c.run(tick)
		c.want("hhccc")
	})
}

func TestFailedRoundsLengthenThePause(t *testing.T) {
	inCluster(t, 10, 5, func(c *cluster) {
		rules := Rules{QuorumPercent: 20, Breaker: classic}
		rules.Breaker.MaxOpenDuration = 4 * openFor
		c.with(func() { c.fleet.Configure(rules) })
		c.down = true
		busy(c.pods...)
		c.run(time.Second)
		c.arrivals()
		var rounds []int
		for i := 1; i <= 11; i++ {
			c.run(openFor)
			if calls, _ := c.arrivals(); calls > 0 {
				rounds = append(rounds, i)
			}
		}
		if want := []int{1, 3, 7, 11}; !slices.Equal(rounds, want) {
			t.Errorf("probes came after %v times the open duration, want %v", rounds, want)
		}
	})
}

func TestFlappingSendsEachPodAFewOrdersASecond(t *testing.T) {
	inCluster(t, 20, 5, func(c *cluster) {
		config := classic
		config.OpenDuration, config.ConsecutiveAlways = 3*tick, true
		c.with(func() { c.fleet.Configure(Rules{QuorumPercent: 20, Breaker: config}) })
		for _, p := range c.pods {
			p.Reconfigure(config)
		}
		busy(c.pods...)
		for range 100 {
			c.down = !c.down
			c.run(100 * time.Millisecond)
		}
		if perPod := c.orders / len(c.pods); perPod < 5 || perPod > 35 {
			t.Errorf("each pod got %d orders in 10 s", perPod)
		}
	})
}

func BenchmarkCast(b *testing.B) {
	for _, size := range []int{10, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			f := New(new(sync.Mutex), func(int) {})
			f.Count(Census{Pods: size})
			for i := range size {
				f.Join(i, "node")
			}
			for i := 0; b.Loop(); i++ {
				f.Cast(i/2%size, agentconfig.Ballot{Open: true, Tripped: i%2 == 0})
			}
		})
	}
}
