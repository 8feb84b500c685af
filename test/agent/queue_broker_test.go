package agent_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/breakwater-dev/breakwater/test/rig"
)

func TestTheAgentServesWithoutItsBrokerAndFindsItAgain(t *testing.T) {
	t.Parallel()
	broker, got := rig.IdleBroker(t), newLedger()
	a := rig.Protect(t, rig.Serve(t, got.then(statusFromPath)).Port, keyedRetry, queueRule(broker))
	c := a.Caller(rig.HTTP1)
	c.Post("/200").WantStatus(200)
	c.Post("/503", usualKey+": 1").WantStatus(503).WantBody("Service Unavailable").WantHeader(queueSkipped, "unavailable")
	got.next(t)
	got.next(t)
	awaitProblem(a, "fallback.queue cannot store: connect to "+broker.URL())

	override(a, heldOpen)
	restart := func() {
		a.AwaitMetric(storing, 0)
		c.Post("/").WantFailure(rig.CircuitOpen, rig.NotSent).WantHeader(queueSkipped, "unavailable").WantTook(0, soon)
		rig.Check(t, broker.Start(t.Context()))
		a.AwaitMetric(storing, 1)
	}
	restart()
	awaitProblem(a, "")
	rig.Check(t, broker.Wipe())
	restart()
	id := wantQueued(c.Post("/200"))
	broker.Kill()
	restart()
	release(a)
	rig.Equal(t, "the key of the write that outlived a crash", got.next(t).Header.Get(usualKey), id)
}

func TestADeletedStreamIsMadeAgain(t *testing.T) {
	t.Parallel()
	broker, got := rig.StartBroker(t), newLedger()
	port := rig.FreePort(t)
	c := protectWithQueue(t, port, noRetry, noBreaker, queueRule(broker)).Caller(rig.HTTP1)
	rig.Check(t, openBroker(t, broker).DeleteStream(t.Context(), pendingStream))
	rig.Eventually(t, func() error {
		if answer := c.Post("/"); answer.Status != http.StatusAccepted {
			return fmt.Errorf("got %s", answer.WantHeader(queueSkipped, "unavailable"))
		}
		return nil
	})
	rig.ServeOn(t, port, nil, got.then(healthy))
	got.next(t)
}

func TestADeliveryThatOutlivesItsConnectionToTheBrokerIsNotRepeated(t *testing.T) {
	t.Parallel()
	up, broker := serveDesk(t), rig.StartBroker(t)
	a := holding(t, up.Port, oneAtATime, queueRule(broker))
	wantQueued(a.Caller(rig.HTTP1).Post("/held"))
	release(a)
	delivery := up.next()
	broker.Kill()
	a.AwaitMetric(storing, 0)
	rig.Check(t, broker.Start(t.Context()))
	delivery.answer(healthy)
	awaitQueue(t, a, 0, 0)
	up.WantCalls(1)
}

func TestAFullStreamRefusesAndKeepsWhatItHas(t *testing.T) {
	t.Parallel()
	broker := rig.StartBroker(t, "max_payload: 64KB")
	a := holding(t, rig.Serve(t, reply(400, "no")).Port, queueRule(broker, "maxSize: 8Ki"))
	c, body := a.Caller(rig.HTTP1), strings.Repeat("x", 3000)
	post := func() *rig.Answer { return c.Send(http.MethodPost, "/", body) }
	c.Send(http.MethodPost, "/", strings.Repeat("x", 64<<10)).WantFailure(rig.CircuitOpen, rig.NotSent).WantHeader(queueSkipped, "body-too-large")
	oldest := wantQueued(post())
	wantQueued(post())
	post().WantFailure(rig.CircuitOpen, rig.NotSent).WantHeader(queueSkipped, "full")
	awaitProblem(a, "is full")
	a.AwaitMetric(storing, 0)

	a.SetRules(queueRule(broker, "maxSize: 4Ki"))
	a.SetRules(queueRule(broker, "maxSize: 8Ki"))
	rig.Equal(t, "the oldest write", awaitQueue(t, a, 2, 0).pending[0].ID, oldest)
	release(a)
	awaitQueue(t, a, 0, 2)
	awaitProblem(a, "")

	// With no room among the dead letters, a refused write stays where it is.
	override(a, heldOpen)
	wantQueued(post())
	release(a)
	a.AwaitLog("cannot move a write to the dead letters", "full")
	awaitQueue(t, a, 1, 2)
	awaitProblem(a, "stay pending")
}

func TestAStreamThatCouldLoseWritesIsNotUsed(t *testing.T) {
	t.Parallel()
	broker := rig.StartBroker(t)
	_, err := openBroker(t, broker).CreateStream(t.Context(), jetstream.StreamConfig{
		Name: pendingStream, Subjects: []string{pendingSubject}, Retention: jetstream.WorkQueuePolicy, Discard: jetstream.DiscardOld,
	})
	rig.Check(t, err)
	a := rig.Protect(t, rig.FreePort(t), noRetry, queueRule(broker))
	a.Caller(rig.HTTP1).Post("/").WantFailure(rig.ConnectFailed, rig.NotSent).WantHeader(queueSkipped, "unavailable")
	awaitProblem(a, "must discard new messages")
}

// losingConfirmations returns a way to the broker whose connections break in
// place of each of the first n confirmations.
func losingConfirmations(t *testing.T, broker *rig.Broker, n int32) *rig.Broker {
	var seen atomic.Int32
	return withholdingConfirmations(t, broker, func(client *wire) bool {
		lost := seen.Add(1) <= n
		if lost {
			client.conn.Close()
		}
		return lost
	})
}

func TestAWriteThatIsNeverConfirmedGetsNo202(t *testing.T) {
	t.Parallel()
	a := holding(t, rig.FreePort(t), queueRule(losingConfirmations(t, rig.StartBroker(t), 1000)))
	a.Caller(rig.HTTP1).Post("/").WantFailure(rig.CircuitOpen, rig.MaybeSent).WantHeader(queueSkipped, "unconfirmed").WantTook(0, soon)
	awaitQueue(t, a, 1, 0)
}

func TestALostConfirmationIsAskedForAgainAndStoresNoSecondCopy(t *testing.T) {
	t.Parallel()
	a := holding(t, rig.FreePort(t), queueRule(losingConfirmations(t, rig.StartBroker(t), 1)))
	id := wantQueued(a.Caller(rig.HTTP1).Post("/"))
	a.AwaitLog("the connection to the broker was lost")
	rig.Equal(t, "the stored write", awaitQueue(t, a, 1, 0).pending[0].ID, id)
}

// login fills the Secret named "login".
func (s secrets) login(files map[string]string) {
	s.t.Helper()
	rig.Check(s.t, os.MkdirAll(filepath.Join(s.dir, "login"), 0o700))
	for key, value := range files {
		rig.ReplaceFile(s.t, filepath.Join(s.dir, "login", key), []byte(value))
	}
}

func TestTheAgentLogsInAndFollowsItsSecret(t *testing.T) {
	t.Parallel()
	operator, creds := trustedUser(t)
	_, stranger := trustedUser(t)
	for name, test := range map[string]struct {
		config       string
		wrong, right map[string]string
	}{
		"password": {
			"authorization {user: till, password: right-secret}",
			map[string]string{"username": "till", "password": "wrong-secret"}, map[string]string{"password": "right-secret\n"},
		},
		"token": {"authorization {token: right-secret}", map[string]string{"token": "wrong-secret"}, map[string]string{"token": "right-secret"}},
		"creds": {operator, map[string]string{"nats.creds": stranger}, map[string]string{"nats.creds": creds}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := secrets{t: t, dir: t.TempDir()}
			a := s.protect(rig.FreePort(t), noRetry, hairTrigger, queueRule(rig.StartBroker(t, test.config), "credentialsSecret: login"))
			awaitProblem(a, "the Secret login is missing")
			s.login(test.wrong)
			awaitProblem(a, "Authorization Violation")
			s.login(test.right)
			a.AwaitMetric(storing, 1)
			wantQueued(a.Caller(rig.HTTP1).Post("/"))
			awaitQueue(t, a, 1, 0)
			if log := a.Output(); strings.Contains(log, "-secret") || strings.Contains(log, "eyJ") {
				t.Errorf("the log holds a credential:\n%s", log)
			}
		})
	}
}

func TestTLSToTheBrokerIsVerifiedBothWays(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	own := trusting(ca)
	own.identify(ca.issue("localhost"))
	broker := rig.StartBroker(t, fmt.Sprintf(`tls {cert_file: "%[1]s/client/tls.crt", key_file: "%[1]s/client/tls.key", ca_file: "%[1]s/ca/ca.crt", verify: true}`, own.dir))

	s := trusting(newAuthority(t))
	s.identify(ca.issue("till"))
	rule := strings.Replace(queueRule(broker, "caSecret: ca", "clientCertSecret: client"), "nats://127.0.0.1", "tls://localhost", 1)
	a := s.protect(rig.FreePort(t), noRetry, hairTrigger, rule)
	awaitProblem(a, "unknown authority")
	s.trust(ca)
	a.AwaitMetric(storing, 1)
	id := wantQueued(a.Caller(rig.HTTP1).Post("/"))
	if out := runQueue(t, a, "list", rig.PolicyName, "--address", broker.Port.Addr()); !strings.Contains(out, id) {
		t.Errorf("the listing lacks %s:\n%s", id, out)
	}

	a.SetRules(queueRule(rig.StartBroker(t), "caSecret: ca"))
	awaitProblem(a, "secure connection not available")
}

func TestWritesOutliveTheLossOfOneBrokerOfThree(t *testing.T) {
	t.Parallel()
	peers := []rig.Port{rig.FreePort(t), rig.FreePort(t), rig.FreePort(t)}
	brokers, urls := map[string]*rig.Broker{}, []string{}
	for _, own := range peers {
		name := "n" + own.String()
		brokers[name] = rig.StartBroker(t, "server_name: "+name, fmt.Sprintf(`cluster {name: test, listen: %q, routes: ["nats://%s", "nats://%s", "nats://%s"]}`,
			own.Addr(), peers[0].Addr(), peers[1].Addr(), peers[2].Addr()))
		urls = append(urls, brokers[name].URL())
	}
	got, some := newLedger(), brokers["n"+peers[0].String()]
	a := holding(t, rig.Serve(t, got.then(healthy)).Port, strings.Replace(queueRule(some, "maxSize: 8Ki"), some.URL(), strings.Join(urls, ","), 1))
	c, body := a.Caller(rig.HTTP1), strings.Repeat("x", 3000)
	stored := map[string]bool{wantQueued(c.Send(http.MethodPost, "/", body)): true, wantQueued(c.Send(http.MethodPost, "/", body)): true}
	c.Send(http.MethodPost, "/", body).WantFailure(rig.CircuitOpen, rig.NotSent).WantHeader(queueSkipped, "full")

	stream, err := openBroker(t, some).Stream(t.Context(), pendingStream)
	rig.Check(t, err)
	rig.Equal(t, "replicas", stream.CachedInfo().Config.Replicas, 3)
	rig.Check(t, brokers[stream.CachedInfo().Cluster.Leader].Wipe())
	release(a)
	for deadline := time.After(3 * rig.Patience); len(stored) > 0; { // elections take their time
		select {
		case write := <-got:
			delete(stored, write.Header.Get(usualKey))
		case <-deadline:
			t.Fatalf("%v never arrived", stored)
		}
	}
}
