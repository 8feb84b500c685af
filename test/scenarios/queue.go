package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// queuedWrites has a dependency that refuses connections until all the writes are
// made. HAProxy cannot store one, so it only retries.
var queuedWrites = scenario{
	name: "queue", title: "10,000 queued writes while agents are killed and the broker restarts",
	run: func(ctx context.Context, s *stage) ([]row, error) {
		const writes = 10_000
		var failed [2]int
		var unqueued errgroup.Group
		for i, by := range []way{direct, viaHAProxy("timeout connect 10ms")} {
			unqueued.Go(func() (err error) {
				failed[i], err = playUnqueued(ctx, s, by, writes)
				return err
			})
		}
		if err := unqueued.Wait(); err != nil {
			return nil, err
		}
		cell := func(i int) string { return fmt.Sprintf("%d of %d fail, and none is delivered", failed[i], writes) }
		t, err := playQueued(ctx, s, writes)
		return []row{{
			direct: cell(0), haproxy: cell(1), agent: t.String(),
			target: "every 202 is delivered; none is lost", met: t.accepted >= writes && t.lost == 0 && t.changedKeys == 0,
			halved: halved(float64(t.refused+t.lost), float64(failed[0]), float64(failed[1])),
		}}, err
	},
}

// post returns a call whose body is the next number.
func (s *stage) post(last *atomic.Int64) func(context.Context, rig.Port) (number string, status int) {
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	s.atEnd(transport.CloseIdleConnections)
	return func(ctx context.Context, port rig.Port) (string, int) {
		number := strconv.FormatInt(last.Add(1), 10)
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, port.URL("/charges"), strings.NewReader(number)) // the URL is well formed
		return number, send(transport, request)
	}
}

// playUnqueued returns how many writes to a dependency that is down fail.
func playUnqueued(ctx context.Context, s *stage, by way, writes int) (int, error) {
	var dependency rig.Port
	if err := rig.ReservePorts(&dependency); err != nil {
		return 0, err
	}
	ports, err := by(ctx, s, overHTTP, dependency)
	if err != nil {
		return 0, err
	}
	post := s.post(new(atomic.Int64))
	all := traffic{flows: []flow{{perSecond: writes / 10}}, steady: true}.plan(period{length: 10 * time.Second})
	all.offer(ctx, time.Now(), patientTimeout, func(ctx context.Context, _ *call) int {
		_, status := post(ctx, ports[0])
		return status
	})
	return len(all.where(func(c *call) bool { return c.status/100 != 2 })), nil
}

// tally is what became of the writes.
type tally struct {
	accepted, refused, lost int
	// repeats counts deliveries after a write's first, and changedKeys those with another key.
	repeats, changedKeys    int
	agentKills, brokerKills int
}

func (t tally) String() string {
	return fmt.Sprintf("%d got 202, and %d of them were lost; %d repeats, %d with another key; %d got an error, through %d agent and %d broker kills",
		t.accepted, t.lost, t.repeats, t.changedKeys, t.refused, t.agentKills, t.brokerKills)
}

// books hold the numbers of the writes that got a 202, and the keys of those that arrived.
type books struct {
	mu       sync.Mutex
	tally    tally
	promised []string
	keys     map[string]string
}

func (b *books) read(value func() int) func() int {
	return func() int {
		b.mu.Lock()
		defer b.mu.Unlock()
		return value()
	}
}

func (b *books) answered(number string, status int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if status == http.StatusAccepted {
		b.promised = append(b.promised, number)
	} else {
		b.tally.refused++
	}
}

func (b *books) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	number, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	defer rig.Sleep(r.Context(), 5*time.Millisecond) // so that a kill finds deliveries under way
	b.mu.Lock()
	defer b.mu.Unlock()
	key := r.Header.Get("Idempotency-Key")
	if first, repeat := b.keys[string(number)]; repeat {
		b.tally.repeats++
		if first != key {
			b.tally.changedKeys++
		}
	}
	b.keys[string(number)] = key
}

func (b *books) missing() (n int) {
	for _, number := range b.promised {
		if b.keys[number] == "" {
			n++
		}
	}
	return n
}

// troupe is three agents of one policy, and their broker.
type troupe struct {
	*stage
	broker   *rig.Broker
	policies [3]rig.Policy
	agents   [3]*rig.Process
	// The kills so far.
	ofAgents, ofBroker int
}

func newTroupe(ctx context.Context, s *stage, dependency rig.Port) (t *troupe, err error) {
	t = &troupe{stage: s}
	if t.broker, err = rig.NewBroker(s.dir); err != nil {
		return nil, err
	}
	s.atEnd(t.broker.Kill)
	if err := t.broker.Start(ctx); err != nil {
		return nil, err
	}
	for i := range t.agents {
		spec := rig.Dependency{Port: dependency, Rules: []string{
			fmt.Sprintf("routes: [{name: charge, fallback: {queue: {url: %q, deliveriesPerSecond: 200}}}]", t.broker.URL()),
		}}
		if err := rig.ReservePorts(&spec.LocalPort); err != nil {
			return nil, err
		}
		t.policies[i].Dependencies = []rig.Dependency{spec}
		if t.agents[i], err = s.runAgent(ctx, t.policies[i]); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// harass kills and restarts an agent at each fifth of the way, and the broker half way.
func (t *troupe) harass(ctx context.Context, progress func() int, end int) (err error) {
	for _, tenths := range []int{2, 4, 5, 6, 8} {
		if !awaitProgress(ctx, progress, end*tenths/10) {
			return nil // the books will show it
		}
		if tenths == 5 {
			t.ofBroker++
			t.broker.Kill()
			err = t.broker.Start(ctx)
		} else {
			i := t.ofAgents % len(t.agents)
			t.ofAgents++
			t.agents[i].Kill()
			t.agents[i], err = t.runAgent(ctx, t.policies[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitProgress reports whether progress reached goal. It gives up after a standstill
// that is longer than any claim or delay.
func awaitProgress(ctx context.Context, progress func() int, goal int) bool {
	for best, moved := progress(), time.Now(); best < goal; time.Sleep(2 * time.Millisecond) {
		if now := progress(); now > best {
			best, moved = now, time.Now()
		} else if ctx.Err() != nil || time.Since(moved) > 2*rig.Patience {
			return false
		}
	}
	return true
}

// playQueued writes until so many have got a 202, then brings the dependency up.
// Agents and the broker are killed during both halves.
func playQueued(ctx context.Context, s *stage, writes int) (tally, error) {
	var dependency rig.Port
	if err := rig.ReservePorts(&dependency); err != nil {
		return tally{}, err
	}
	t, err := newTroupe(ctx, s, dependency)
	if err != nil {
		return tally{}, err
	}
	b := &books{keys: map[string]string{}}
	accepted := b.read(func() int { return len(b.promised) })

	var callers errgroup.Group
	var last atomic.Int64
	post := s.post(&last)
	for i := range 4 * len(t.policies) {
		callers.Go(func() error {
			for accepted() < writes {
				if ctx.Err() != nil || last.Load() > int64(writes)+50_000 {
					return errors.New("too few writes were accepted")
				}
				b.answered(post(ctx, t.policies[i%len(t.policies)].Dependencies[0].LocalPort))
				time.Sleep(10 * time.Millisecond)
			}
			return nil
		})
	}
	if err := errors.Join(t.harass(ctx, accepted, writes), callers.Wait()); err != nil {
		return tally{}, err
	}

	if _, err := s.serveOn(ctx, dependency, b); err != nil {
		return tally{}, err
	}
	if err := t.harass(ctx, b.read(func() int { return len(b.keys) }), writes); err != nil {
		return tally{}, err
	}
	awaitProgress(ctx, b.read(func() int { return -b.missing() }), 0)
	// Claims that died with an agent come again, and count among the repeats.
	err = rig.Poll(ctx, func() error {
		out, err := t.policies[0].Plugin(ctx, "queue", "list", rig.PolicyName, "--limit", "1")
		if err == nil && (!strings.Contains(string(out), ": 0 pending") || !strings.Contains(string(out), ": 0 dead")) {
			err = fmt.Errorf("the queue is not empty:\n%s", out)
		}
		return err
	})

	b.mu.Lock()
	defer b.mu.Unlock()
	b.tally.accepted, b.tally.lost, b.tally.agentKills, b.tally.brokerKills = len(b.promised), b.missing(), t.ofAgents, t.ofBroker
	return b.tally, err
}
