package outcomes_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/pkg/resilience"
	"github.com/breakwater-dev/breakwater/test/rig"
)

func TestMain(m *testing.M) {
	// These tests mostly wait. A -parallel on the command line is parsed later, and wins.
	if err := flag.Set("test.parallel", "32"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestOutcomes(t *testing.T) {
	for _, r := range table {
		for k, name := range kindNames {
			want := r.wantOf(k)
			if want == nil {
				continue // the table says why
			}
			t.Run(r.name+"/"+name, func(t *testing.T) {
				t.Parallel()
				s := newStage(t, k, r)
				s.playToClassic(*want)
				if want.cause == resilience.Timeout || want.cause == resilience.Cancelled {
					rig.Equal(t, "counted as a hang", s.playToAdaptive(), want.hang)
				}
			})
		}
	}
}

// wantOf returns nil if the row does not apply.
func (r row) wantOf(k kind) *result {
	for _, e := range r.except {
		if k.in(e.subjects) {
			return e.want
		}
	}
	return &r.want
}

// stage is a subject and a server, for one row.
type stage struct {
	t       *testing.T
	row     row
	rules   rules
	server  *server
	subject subject
	// earlier counts the attempts of the calls that set the scene, and held is one such
	// call that is still under way, or nil.
	earlier int
	held    *pending
}

func newStage(t *testing.T, k kind, r row) *stage {
	s := &stage{t: t, row: r, rules: rules{timeouts: r.timeouts, places: 100}, server: newServer(t, k.in(anyGRPC))}
	s.subject = newSubject(t, k, s.server.port, s.rules)
	return s
}

// playToClassic reads the verdict off the breaker as a caller could: after one failure
// and then the row, it counts how many more failures open it.
func (s *stage) playToClassic(want result) {
	rig.Equal(s.t, "failures before the row", s.fail(1), 1)
	if s.row.before != nil {
		s.row.before(s)
	}
	for _, got := range s.play(max(s.row.calls, 1)) {
		rig.Equal(s.t, "what the caller got", got, want.ending)
	}
	rig.Eventually(s.t, func() error {
		if got := s.subject.attempts() - s.earlier; got != want.attempts {
			return fmt.Errorf("%d attempts, want %d", got, want.attempts)
		}
		return nil
	})
	if s.server.stop != nil {
		rig.Equal(s.t, "requests that reached the server", s.server.requestCount(), want.attempts)
	}
	s.server.start()
	rig.Equal(s.t, "failures counted (-1 is a success)", verdict(failuresToOpen-1-s.fail(failuresToOpen+1)), want.verdict)
}

// playToAdaptive reports whether three of the row's calls open an Adaptive breaker.
func (s *stage) playToAdaptive() bool {
	s.rules.adaptive = true
	s.subject.reconfigure(s.rules)
	// With this usual latency, a caller who gives up has met a hang after about 1 s. The agent
	// also needs one good call to take a gRPC method for unary.
	s.server.become(after(500*time.Millisecond, answers(200)))
	rig.Equal(s.t, "a usual call", s.begin(s.subject.newClient(), call{write: s.row.call.write}).wait(), status(200))
	s.play(3)
	return s.subject.tripped()
}

// play makes n of the row's calls at once, and returns when they have been counted.
func (s *stage) play(n int) (endings []ending) {
	s.server.become(s.row.server)
	client := s.subject.newClient()
	var calls []*pending
	for i := range n {
		calls = append(calls, s.begin(client, s.row.call))
		if n > 1 || s.row.call.giveUp > 0 { // one by one, so that they share a connection
			rig.Eventually(s.t, func() error { return s.server.hasHad(i + 1) })
		}
		if s.row.call.giveUp > 0 {
			time.AfterFunc(s.row.call.giveUp, calls[i].cancel)
		}
	}
	for _, call := range calls {
		endings = append(endings, call.wait())
	}
	if s.held != nil {
		s.held.cancel()
		s.held.wait()
	}
	rig.Eventually(s.t, func() error {
		if places := s.subject.placesInUse(); places > 0 {
			return fmt.Errorf("%d bulkhead places are still in use", places)
		}
		return nil
	})
	if a, ok := s.subject.(*agent); ok {
		for i := range endings {
			if endings[i].cause == brokenOff {
				endings[i].cause = a.whyBrokenOff()
			}
		}
	}
	return endings
}

// fail makes calls that fail, up to limit, and returns how many the breaker let through.
func (s *stage) fail(limit int) int {
	s.server.become(answers(500))
	client := s.subject.newClient()
	for admitted := range limit {
		if s.begin(client, call{write: true}).wait().cause == resilience.CircuitOpen {
			return admitted
		}
		s.earlier++
	}
	return limit
}

// pending is a call that is under way.
type pending struct {
	t      *testing.T
	cancel context.CancelFunc
	ended  chan ending
}

func (s *stage) begin(client client, c call) *pending {
	ctx, cancel := context.WithCancel(s.t.Context())
	if c.deadline > 0 {
		ctx, cancel = context.WithTimeout(ctx, c.deadline)
	}
	p := &pending{t: s.t, cancel: cancel, ended: make(chan ending, 1)}
	go func() {
		defer cancel()
		p.ended <- client(ctx, c, func() { s.server.begun <- struct{}{} })
	}()
	return p
}

func (p *pending) wait() ending {
	p.t.Helper()
	return rig.Receive(p.t, "a call to end", p.ended)
}

func stopServer(s *stage) {
	s.server.shutDown()
	rig.Eventually(s.t, s.server.port.Refuses)
}

func openBreaker(s *stage) { s.fail(failuresToOpen) }

// holdOnlyPlace leaves the bulkhead one place, and begins a call that lasts until the
// row's has ended.
func holdOnlyPlace(c call, server behaviour) func(*stage) {
	return func(s *stage) {
		s.rules.places = 1
		s.subject.reconfigure(s.rules)
		s.server.become(server)
		s.held = s.begin(s.subject.newClient(), c)
		s.earlier++
		rig.Eventually(s.t, func() error {
			if c.stream && s.server.ready.Load() == 0 {
				return fmt.Errorf("the caller of %s has no answer yet", c.path())
			}
			return s.server.hasHad(1)
		})
	}
}
