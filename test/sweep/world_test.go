package sweep

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/classify"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// never is the wait for an answer that does not come.
const never = time.Hour

// threadWait is how long work waits for one of the app's threads before it is lost.
const threadWait = time.Second

// request is one call that an app wants to make.
type request struct {
	id int
	// dependency is 0 or 1.
	dependency int
	path       string
	// watched says that the row's target is about such calls.
	watched bool
}

// server says how long an attempt takes, and with which status. now counts from the
// start of the fault. It is called with the world locked.
type server func(now time.Duration, r *request, attempt int) (time.Duration, int)

// world is an app, its dependencies and a fault.
type world struct {
	traffic
	// request describes a call, from a number between 0 and 1.
	request func(id int, luck float64) request
	server  server
	// hops, unless zero, is the number of services that pass each call on to the server.
	hops int
	// threads, unless zero, is how many calls each caller can have under way.
	threads int
	// surge, unless zero, multiplies the traffic once the fault begins.
	surge float64
	// length is how long calls are counted, from the start of the fault. Zero is 30 s.
	length time.Duration
	// tune, unless nil, changes the built-in rules.
	tune func(*executor.Policy)

	mu    sync.Mutex
	fault time.Time
	tally tally
}

// tally counts the calls that began while they were measured.
type tally struct {
	calls, lost          int
	watched, watchedLost int
	// attempts reached the server. The early ones are those of the first 5 s.
	attempts, earlyCalls, earlyAttempts int
}

func (t tally) loss() float64        { return share(t.lost, t.calls) }
func (t tally) watchedLoss() float64 { return share(t.watchedLost, t.watched) }

func share(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

// pod is one caller.
type pod struct {
	guards  [2]*executor.Guard
	threads *semaphore.Weighted // may be nil
}

// play runs the world from start to end.
func (w *world) play(t *testing.T, mode executor.Mode) tally {
	synctest.Test(t, func(*testing.T) {
		var guards []*executor.Guard
		newGuard := func() *executor.Guard {
			guards = append(guards, executor.NewGuard(w.policy(mode), breaker.Listener{}))
			return guards[len(guards)-1]
		}
		pods, hops := make([]pod, w.callers), make([]*executor.Guard, w.hops)
		for i := range pods {
			pods[i].guards = [2]*executor.Guard{newGuard(), newGuard()}
			if w.threads > 0 {
				pods[i].threads = semaphore.NewWeighted(int64(w.threads))
			}
		}
		for i := range hops {
			hops[i] = newGuard()
		}

		var calls sync.WaitGroup
		random := rand.New(rand.NewPCG(w.seed, 2))
		w.fault = time.Now().Add(w.warmUp())
		for id := 0; ; id++ {
			perSecond := w.perSecond
			if w.surge > 0 && w.now() >= 0 {
				perSecond *= w.surge
			}
			time.Sleep(seconds(random.ExpFloat64() / perSecond))
			if w.now() >= cmp.Or(w.length, 30*time.Second) {
				break
			}
			r, from := w.request(id, random.Float64()), &pods[random.IntN(len(pods))]
			r.id = id
			calls.Go(func() { w.work(from, hops, &r) })
		}
		calls.Wait()
		for _, guard := range guards {
			guard.Breaker().Stop()
		}
	})
	return w.tally
}

// policy returns the built-in rules. Backoff has its mean length and no jitter, so that
// a run depends on its seed alone.
func (w *world) policy(mode executor.Mode) executor.Policy {
	p := executor.Policy{
		Mode: mode, Limits: executor.DefaultLimits(),
		Breaker: rule.Breaker{}.WithDefaults(), Timeouts: rule.DefaultTimeouts(), Retry: rule.DefaultRetry(),
	}
	p.Retry.InitialDelay += p.Retry.InitialDelay * time.Duration(p.Retry.JitterPercent) / 200
	p.Retry.JitterPercent = 0
	if w.tune != nil {
		w.tune(&p)
	}
	return p
}

func (w *world) now() time.Duration { return time.Since(w.fault) }

// work is a piece of the app's work: it takes a thread, and makes a call.
func (w *world) work(from *pod, hops []*executor.Guard, r *request) {
	began, served := w.now(), false
	x := &exchange{world: w, request: r}
	if from.takeThread() {
		ctx, cancel := context.WithTimeout(context.Background(), w.patience)
		served = x.call(ctx, from.guards[r.dependency], hops) == 200
		cancel()
		if from.threads != nil {
			from.threads.Release(1)
		}
	}
	if began >= 0 {
		w.count(r, began, served, x.attempts)
	}
}

func (p *pod) takeThread() bool {
	if p.threads == nil || p.threads.TryAcquire(1) {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), threadWait)
	defer cancel()
	return p.threads.Acquire(ctx, 1) == nil
}

func (w *world) count(r *request, began time.Duration, served bool, attempts int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t, lost := &w.tally, 0
	if !served {
		lost = 1
	}
	t.calls++
	t.lost += lost
	t.attempts += attempts
	if r.watched {
		t.watched++
		t.watchedLost += lost
	}
	if began < 5*time.Second {
		t.earlyCalls++
		t.earlyAttempts += attempts
	}
}

// exchange is a request on its way through all hops.
type exchange struct {
	*world
	request  *request
	attempts int
}

// call returns the status that the caller sees, or zero if it gave up.
func (x *exchange) call(ctx context.Context, guard *executor.Guard, hops []*executor.Guard) int {
	l := &leg{exchange: x, ctx: ctx, hops: hops}
	subject := breaker.Subject{Operation: guard.Operations.HTTP("GET", x.request.path), Target: x.request.path}
	guard.Prepare(ctx, &l.Call, subject, true)
	if !x.deadlines {
		l.CallerDeadline = time.Time{}
	}
	switch err := guard.Run(ctx, &l.Call, l); {
	case err == nil:
		l.End(l.Result())
		return l.status
	case err.Cause == outcome.Cancelled:
		return 0
	case err.Cause == outcome.Timeout:
		return 504
	}
	return 503
}

// leg is the executor.Work of one hop.
type leg struct {
	executor.Call
	*exchange
	ctx    context.Context
	hops   []*executor.Guard
	status int
}

var sorting = classify.Default()

func (l *leg) Attempt(_ context.Context, attempt *executor.Attempt) outcome.Result {
	deadline := attempt.Deadline()
	gone, _ := l.ctx.Deadline()
	var status int
	if len(l.hops) > 0 {
		ctx, cancel := deadline.Context(l.ctx)
		status = l.call(ctx, l.hops[0], l.hops[1:])
		cancel()
	} else {
		status = l.ask(deadline.Sooner(executor.Deadline{At: gone}).At)
	}
	switch {
	case status != 0:
		l.status = status
		return sorting.HTTP(status, func(string) string { return "" })
	case deadline.Passed(time.Now()):
		return deadline.Expired()
	}
	return outcome.Abandoned(context.Canceled)
}

// ask returns the server's status, or zero if none has come by then.
func (x *exchange) ask(until time.Time) int {
	x.mu.Lock()
	x.attempts++
	wait, status := x.server(x.now(), x.request, x.attempts)
	x.mu.Unlock()
	if left := time.Until(until); left < wait {
		wait, status = left, 0
	}
	time.Sleep(wait)
	return status
}

func (*leg) Replayable() bool                       { return true }
func (*leg) Retrying(outcome.Result, time.Duration) {}
