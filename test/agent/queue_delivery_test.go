package agent_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/queue"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// The names that the rig's policy has at the broker.
const (
	pendingStream  = "default_checkout_payments_pending"
	deadStream     = "default_checkout_payments_dead"
	pendingSubject = "breakwater.default_checkout_payments.pending"
)

func openBroker(t *testing.T, b *rig.Broker) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(b.URL())
	rig.Check(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	rig.Check(t, err)
	return js
}

func rawMessage(t *testing.T, b *rig.Broker, name string, sequence uint64) *jetstream.RawStreamMsg {
	t.Helper()
	stream, err := openBroker(t, b).Stream(t.Context(), name)
	rig.Check(t, err)
	m, err := stream.GetMsg(t.Context(), sequence)
	rig.Check(t, err)
	return m
}

// rawPending returns all that the broker holds of its first write.
func rawPending(t *testing.T, b *rig.Broker) string {
	t.Helper()
	m := rawMessage(t, b, pendingStream, 1)
	return fmt.Sprint(m.Header, string(m.Data))
}

// runQueue runs `kubectl breakwater queue` on the agent's policy.
func runQueue(t *testing.T, a *rig.Agent, args ...string) string {
	t.Helper()
	out, err := a.Policy().Plugin(t.Context(), append([]string{"queue"}, args...)...)
	rig.Check(t, err)
	return string(out)
}

type listed struct{ ID, Path, Reason string }

type listing struct{ pending, dead []listed }

func listQueue(t *testing.T, a *rig.Agent) listing {
	t.Helper()
	var all struct{ Items [2]struct{ Writes []listed } }
	rig.Check(t, json.Unmarshal([]byte(runQueue(t, a, "list", rig.PolicyName, "-o", "json", "--limit", "1000")), &all))
	return listing{all.Items[0].Writes, all.Items[1].Writes}
}

func awaitQueue(t *testing.T, a *rig.Agent, pending, dead int) (l listing) {
	t.Helper()
	rig.Eventually(t, func() error {
		if l = listQueue(t, a); len(l.pending) != pending || len(l.dead) != dead {
			return fmt.Errorf("the queue holds %+v, want %d pending and %d dead", l, pending, dead)
		}
		return nil
	})
	return l
}

func TestTheAnswerDecidesWhatBecomesOfAWrite(t *testing.T) {
	t.Parallel()
	up := serveChangeable(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/200")
		w.Header().Set("Retry-After", "600")
		statusFromPath(w, r)
	})
	a := holding(t, up.Port, noBreaker, "retry: {statusCodes: [409, 429, 503]}", queueRule(rig.StartBroker(t), "deliveriesPerSecond: 500"))
	c, ids := a.Caller(rig.HTTP1), map[int]string{}
	for _, status := range []int{200, 204, 303 /* later: */, 409, 429, 503 /* never: */, 307, 400, 404, 501} {
		ids[status] = wantQueued(c.Post("/" + strconv.Itoa(status)))
	}
	release(a)
	a.AwaitMetric(deliveries("postponed"), 3)
	for _, dead := range awaitQueue(t, a, 3, 4).dead {
		rig.Equal(t, "the reason for "+dead.Path, dead.Reason, "refused: status "+dead.Path[1:])
	}
	a.AwaitMetric(`breakwater_queue_messages{stream="dead"}`, 4)
	a.AwaitLog("dead letter", ids[400])
	up.WantCalls(10)

	got := newLedger()
	up.become(got.then(healthy))
	act := func(verb string, args ...string) string {
		return runQueue(t, a, append([]string{verb, rig.PolicyName, rig.DependencyName}, args...)...)
	}
	rig.Equal(t, "output", act("discard", ids[404]), "Discarded 1 dead write.\n")
	rig.Equal(t, "output", act("redrive", ids[400]), "Redrove 1 dead write.\n")
	rig.Equal(t, "the key of a redriven write", got.next(t).Header.Get(usualKey), ids[400])
	awaitQueue(t, a, 3, 2)
	rig.Equal(t, "output", act("redrive", "--pending", "--all"), "Redrove 3 pending writes.\n")
	rig.Equal(t, "output", act("redrive", "--all"), "Redrove 2 dead writes.\n")
	awaitQueue(t, a, 0, 0)
	up.WantCalls(16)
	if _, err := a.Policy().Plugin(t.Context(), "queue", "redrive", rig.PolicyName, rig.DependencyName, "nonesuch"); err == nil || !strings.Contains(err.Error(), "no dead write has the id nonesuch") {
		t.Errorf("an unknown id gave %v", err)
	}
}

func TestAnOpenBreakerClaimsNothingAndWritesStillExpire(t *testing.T) {
	t.Parallel()
	up, broker := rig.Serve(t, healthy), rig.StartBroker(t)
	rules := queueRule(broker, "maxAge: 500ms")
	a, other := holding(t, up.Port, rules), holding(t, up.Port, rules)
	for range 20 {
		wantQueued(a.Caller(rig.HTTP1).Post("/"))
	}
	rig.Equal(t, "reason", awaitQueue(t, a, 0, 20).dead[0].Reason, "expired: not delivered within 500ms")
	rig.Eventually(t, func() error {
		if counted := a.Metric(deliveries("expired")) + other.Metric(deliveries("expired")); counted != 20 {
			return fmt.Errorf("the two agents have counted %v expiries", counted)
		}
		return nil
	})
	consumer, err := openBroker(t, broker).Consumer(t.Context(), pendingStream, "agents")
	rig.Check(t, err)
	rig.Equal(t, "claims", consumer.CachedInfo().Delivered.Consumer, 0)
	up.WantCalls(0)
}

func TestDeliveriesArePacedAndLeaveRoomInTheBulkhead(t *testing.T) {
	t.Parallel()
	up := serveDesk(t)
	a := holding(t, up.Port, "bulkhead: {maxConcurrent: 4}", queueRule(rig.StartBroker(t), "deliveriesPerSecond: 10"))
	c := a.Caller(rig.HTTP1)
	for _, path := range append([]string{"/held", "/held"}, slices.Repeat([]string{"/200"}, 6)...) {
		wantQueued(c.Post(path))
	}
	release(a)
	first, second := up.next(), up.next()
	a.AwaitMetric(slotsInUse, 2)
	c.Get("/200").WantStatus(200)
	up.WantCalls(3)

	began := time.Now()
	first.answer(healthy)
	second.answer(healthy)
	a.AwaitMetric(deliveries("delivered"), 8)
	if took := time.Since(began); took < 500*ms {
		t.Errorf("six deliveries at ten a second took %s", took)
	}
}

func TestOnlyTheFirstFailureOfAWriteCountsAgainstTheBreaker(t *testing.T) {
	t.Parallel()
	a := holding(t, rig.Serve(t, statusFromPath).Port, "circuitBreaker: {consecutiveFailures: 2, openDuration: 10m}", queueRule(rig.StartBroker(t)))
	c := a.Caller(rig.HTTP1)
	wantQueued(c.Post("/500"))
	release(a)
	a.AwaitMetricAtLeast(deliveries("postponed"), 2)
	rig.Equal(t, "breaker", a.Dependency().Breaker, agentconfig.BreakerClosed)
	c.Post("/500").WantStatus(500)
	a.AwaitBreaker(agentconfig.BreakerOpen)
}

func TestASlowDeliveryKeepsItsClaimAndAKilledAgentLosesIt(t *testing.T) {
	t.Parallel()
	up, broker := serveDesk(t), rig.StartBroker(t)
	rules := []string{"profile: LongRunning", queueRule(broker)}
	survivor, victim := holding(t, up.Port, rules...), holding(t, up.Port, append(rules, "bulkhead: {maxConcurrent: 2}")...)
	orphan := wantQueued(victim.Caller(rig.HTTP1).Post("/orphan"))
	release(victim)
	up.next()
	wantQueued(survivor.Caller(rig.HTTP1).Post("/slow"))
	release(survivor)
	slow, began := up.next(), time.Now()
	victim.Kill()

	again := up.next()
	rig.Equal(t, "the write that came again", again.URL.Path+" "+again.Header.Get(usualKey), "/orphan "+orphan)
	again.answer(healthy)
	time.Sleep(time.Until(began.Add(queue.ClaimLasts + 500*ms)))
	slow.answer(healthy)
	awaitQueue(t, survivor, 0, 0)
	up.WantCalls(3)
}

func TestShutdownFinishesADeliveryAndStartsNoOther(t *testing.T) {
	t.Parallel()
	up := serveDesk(t)
	a := holding(t, up.Port, oneAtATime, queueRule(rig.StartBroker(t)))
	wantQueued(a.Caller(rig.HTTP1).Post("/first"))
	wantQueued(a.Caller(rig.HTTP1).Post("/second"))
	release(a)
	first := up.next()
	a.Signal(syscall.SIGTERM)
	rig.Eventually(t, func() error {
		if a.Admin.Ready() == nil {
			return errors.New("the agent is still ready")
		}
		return nil
	})
	first.answer(healthy)
	rig.Check(t, a.Wait(soon))
	rig.Equal(t, "what is left", awaitQueue(t, a, 1, 0).pending[0].Path, "/second")
	up.WantCalls(1)
}

func TestWritesOutliveTheirRouteAndGoToNoOtherTarget(t *testing.T) {
	t.Parallel()
	broker, got := rig.StartBroker(t), newLedger()
	first, second := rig.Serve(t, got.then(healthy)), rig.Serve(t, got.then(healthy))
	a := holding(t, first.Port, queueRule(broker))
	wantQueued(a.Caller(rig.HTTP1).Post("/renamed"))
	a.SetRules()
	a.AwaitLog("left a queue that is not empty", "default_checkout_payments")
	a.SetRules(strings.Replace(queueRule(broker), "name: charge", "name: other, match: {pathPrefix: /other}", 1))
	release(a)
	rig.Equal(t, "path", got.next(t).URL.Path, "/renamed")

	override(a, heldOpen)
	wantQueued(a.Caller(rig.HTTP1).Post("/other"))
	policy := a.Policy()
	policy.Override, policy.Dependencies[0].Port = "", second.Port
	a.Reload(policy)
	rig.Equal(t, "reason", awaitQueue(t, a, 0, 1).dead[0].Reason,
		fmt.Sprintf("refused: it was meant for %s, and the dependency is %s", first.Port.Addr(), second.Port.Addr()))
	second.WantCalls(0)
	runQueue(t, a, "redrive", rig.PolicyName, rig.DependencyName, "--all")
	got.next(t)
	second.WantCalls(1)
}

func TestMessagesThatCannotBeReadAreKeptWholeAndNoneChoosesItsHost(t *testing.T) {
	t.Parallel()
	broker, got := rig.StartBroker(t), newLedger()
	up, elsewhere := rig.Serve(t, got.then(healthy)), rig.Serve(t, healthy)
	a := protectWithQueue(t, up.Port, queueRule(broker))
	js := openBroker(t, broker)
	publish := func(version, data string) {
		_, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: pendingSubject, Data: []byte(data),
			Header: nats.Header{"Breakwater-Version": {version}, "Breakwater-Id": {"made-up"}, "Other": {"kept"}}})
		rig.Check(t, err)
	}
	absolute := head("POST "+elsewhere.Port.URL("/")+" HTTP/1.1", "Content-Length: 0")
	publish("1", absolute)
	a.AwaitMetric(deliveries("unreadable"), 1)
	dead := rawMessage(t, broker, deadStream, 1)
	rig.Equal(t, "the dead letter", dead.Header.Get("Other")+string(dead.Data), "kept"+absolute)

	publish("2", "from the future")
	a.AwaitMetricAtLeast(deliveries("postponed"), 1)
	publish("1", head("POST //"+elsewhere.Port.Addr()+"/ HTTP/1.1", "Host: "+elsewhere.Port.Addr(), "Content-Length: 0"))
	rig.Equal(t, "target", got.next(t).RequestURI, "//"+elsewhere.Port.Addr()+"/")
	rig.Equal(t, "reason", awaitQueue(t, a, 1, 1).pending[0].Reason, "stored by a newer agent, in version 2")
	elsewhere.WantCalls(0)
}

func TestDeliveriesUseTheDependencysTLS(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		ca, got := newAuthority(t), newLedger()
		up := rig.ServeOn(t, 0, ca.server(serverName), got.then(healthy))
		policy := rig.PolicyFor(t, up.Port, "tls: {caSecret: ca, serverName: "+serverName+"}", queueRule(rig.StartBroker(t)))
		policy.Override, policy.SecretsDir = heldOpen, trusting(ca).dir
		a := startQueueing(t, policy)
		wantQueued(a.Caller(protocol).Post("/"))
		release(a)
		write := got.next(t)
		rig.Equal(t, "name and Host", write.TLS.ServerName+" "+write.Host, serverName+" "+serverName+":"+up.Port.String())
		rig.Equal(t, "HTTP/2", write.ProtoMajor == 2, protocol == rig.H2C)
	})
}

func TestAnInjectedFaultQueuesWritesAndMakesNoDeadLetters(t *testing.T) {
	t.Parallel()
	got, broker := newLedger(), rig.StartBroker(t)
	fault := func(status string) string {
		return "fault: {percent: 100, until: '2099-01-01T00:00:00Z', status: " + status + "}"
	}
	a := protectWithQueue(t, rig.Serve(t, got.then(healthy)).Port, keyedRetry, noBreaker, fault("503"), queueRule(broker))
	wantQueued(a.Caller(rig.HTTP1).Post("/", usualKey+": 1"))
	a.SetRules(noBreaker, fault("400"), queueRule(broker))
	a.AwaitMetricAtLeast(deliveries("postponed"), int(a.Metric(deliveries("postponed")))+1)
	a.SetRules(queueRule(broker))
	rig.Equal(t, "body", got.next(t).body, "order")
}

func TestABacklogLeavesHalfOfTheRateLimitToTheApp(t *testing.T) {
	t.Parallel()
	up := rig.Serve(t, healthy)
	a := holding(t, up.Port, "rateLimit: {perSecond: 1, burst: 2}", queueRule(rig.StartBroker(t)))
	c := a.Caller(rig.HTTP1)
	for range 20 {
		wantQueued(c.Post("/"))
	}
	release(a)
	a.AwaitMetricAtLeast(deliveries("delivered"), 2)
	c.Get("/").WantStatus(200)
}

func TestADeliveredWriteClearsItsURLFromTheCache(t *testing.T) {
	t.Parallel()
	up := serveChangeable(t, healthy)
	a := protectWithQueue(t, up.Port, keyedRetry, noBreaker, fallback("cache: {}"), queueRule(rig.StartBroker(t)))
	c := a.Caller(rig.HTTP1)
	c.Get("/order").WantStatus(200)
	up.become(unavailable)
	wantQueued(c.Post("/order", usualKey+": 1"))
	c.Get("/order").WantHeader(degraded, "cache")
	up.become(healthy)
	a.AwaitMetric(deliveries("delivered"), 1)
	up.become(unavailable)
	c.Get("/order").WantStatus(503)
}

func TestWritesThatMayBeLargeAreDeliveredFewAtATime(t *testing.T) {
	t.Parallel()
	up := serveDesk(t)
	a := holding(t, up.Port, patient, queueRule(rig.StartBroker(t), "maxBodySize: 8Mi", "deliveriesPerSecond: 500"))
	for range 3 {
		wantQueued(a.Caller(rig.HTTP1).Post("/held"))
	}
	release(a)
	first, second := up.next(), up.next()
	time.Sleep(200 * ms)
	up.WantCalls(2)
	first.answer(healthy)
	second.answer(healthy)
	up.next().answer(healthy)
}

// With no call of the app's, only deliveries can show that the dependency is back.
func TestAnIdleAppsWritesFollowAnOutageUnderTheDefaultBreaker(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]http.HandlerFunc{"refused": nil, "503": unavailable, "reset": hangUp, "hang": hang} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			port := rig.FreePort(t)
			var down atomic.Bool
			down.Store(true)
			serve := func() {
				rig.ServeOn(t, port, nil, func(w http.ResponseWriter, r *http.Request) {
					if down.Load() {
						outage(w, r)
					}
				})
			}
			if outage != nil {
				serve()
			}
			a := protectWithQueue(t, port, keyedRetry, "timeouts: {response: 1s}", queueRule(rig.StartBroker(t)))
			c := a.Caller(rig.HTTP1)
			const writes = 30
			for i := range writes {
				wantQueued(c.Post("/", fmt.Sprint(usualKey, ": ", i)))
			}
			a.AwaitBreaker(agentconfig.BreakerOpen)
			a.AwaitMetricAtLeast(deliveries("postponed"), 2)

			down.Store(false)
			if outage == nil {
				serve()
			}
			a.AwaitMetric(deliveries("delivered"), writes)
		})
	}
}
