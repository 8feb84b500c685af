package agent_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

const (
	queueID      = "Breakwater-Queue-Id"
	queueSkipped = "Breakwater-Queue-Skipped"
	usualKey     = "Idempotency-Key"
	keyedRetry   = "retry: {maxAttempts: 1, idempotencyHeader: Idempotency-Key}"
	storing      = "breakwater_queue_available"
)

func deliveries(outcome string) string {
	return fmt.Sprintf("breakwater_queue_deliveries_total{outcome=%q}", outcome)
}

// queueRule gives every request the route "charge", with a queue of these fields.
func queueRule(b *rig.Broker, fields ...string) string {
	return fmt.Sprintf("routes: [{name: charge, fallback: {queue: {url: %q, %s}}}]", b.URL(), strings.Join(fields, ", "))
}

// startQueueing returns once the agent has its broker.
func startQueueing(t *testing.T, policy rig.Policy) *rig.Agent {
	t.Helper()
	a := rig.Start(t, policy)
	a.AwaitMetric(storing, 1)
	return a
}

func protectWithQueue(t *testing.T, upstream rig.Port, rules ...string) *rig.Agent {
	t.Helper()
	return startQueueing(t, rig.PolicyFor(t, upstream, rules...))
}

const heldOpen = "Open until 2099-01-01T00:00:00Z"

// holding returns an agent whose breaker is held open, so that it stores every
// write and delivers none until it is released.
func holding(t *testing.T, upstream rig.Port, rules ...string) *rig.Agent {
	t.Helper()
	policy := rig.PolicyFor(t, upstream, rules...)
	policy.Override = heldOpen
	return startQueueing(t, policy)
}

func release(a *rig.Agent) { override(a, "") }

// wantQueued returns the write's id.
func wantQueued(answer *rig.Answer) string {
	return answer.WantStatus(http.StatusAccepted).WantHeader(degraded, "queued").Header.Get(queueID)
}

func awaitProblem(a *rig.Agent, text string) {
	a.AwaitDependency(fmt.Sprintf("a problem with %q", text), func(d agentconfig.DependencyState) bool {
		return strings.Contains(d.Problem, text) && (text != "" || d.Problem == "")
	})
}

// arrival is a request that has reached a ledger whole.
type arrival struct {
	*http.Request
	body string
}

// ledger passes on each request that it has read whole.
type ledger chan arrival

func newLedger() ledger { return make(ledger, 1024) }

func (l ledger) then(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			l <- arrival{r, string(body)}
			handler(w, r)
		}
	}
}

func (l ledger) next(t *testing.T) arrival {
	t.Helper()
	return rig.Receive(t, "a write to arrive", l)
}

func TestAWriteToADeadDependencyIsDeliveredOnceThatIsBack(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		port, got := rig.FreePort(t), newLedger()
		a := protectWithQueue(t, port, "tier: Critical", noRetry, hairTrigger, queueRule(rig.StartBroker(t)))
		c := a.Caller(protocol)
		const target = "//v1/a%2Fb?q=%20"
		answer := c.Send(http.MethodPut, target, "amount=5", "X-Tag: a", "X-Tag: b", "User-Agent: ")
		id := wantQueued(answer)
		answer.WantBody(fmt.Sprintf(`{"id":%q,"status":"queued","idempotencyKey":%[1]q}`+"\n", id))
		c.Get("/").WantFailure(rig.CircuitOpen, rig.NotSent).WantHeader(queueSkipped, "")
		a.AwaitMetric(`breakwater_fallbacks_total{route="charge",kind="queued"}`, 1)

		up := rig.ServeOn(t, port, nil, got.then(healthy))
		write := got.next(t)
		rig.Equal(t, "request", fmt.Sprint(write.Method, " ", write.Host, write.RequestURI, " ", write.body), "PUT "+a.Local.Addr()+target+" amount=5")
		write.Header.Del("Connection")
		rig.Equal(t, "headers", fmt.Sprint(write.Header), "map[Content-Length:[8] Idempotency-Key:["+id+"] X-Tag:[a b]]")
		rig.Equal(t, "HTTP/2", write.ProtoMajor == 2, protocol == rig.H2C)
		a.AwaitMetric(deliveries("delivered"), 1)
		a.AwaitMetric(successes, 1)
		up.WantCalls(1)
	})
}

func TestAWriteThatWasSentIsQueuedOnlyIfItIsIdempotent(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		got := newLedger()
		up := rig.Serve(t, got.then(inTurn(unavailable, hangUp, hangUp, unavailable, healthy)))
		a := protectWithQueue(t, up.Port, keyedRetry, noBreaker, queueRule(rig.StartBroker(t)))
		c := a.Caller(protocol)
		c.Post("/").WantStatus(503).WantBody("unavailable").WantHeader(queueSkipped, "not-idempotent")
		c.Post("/").WantFailure(rig.UpstreamReset, rig.MaybeSent).WantHeader(queueSkipped, "not-idempotent")
		rig.Equal(t, "the keys of live calls", got.next(t).Header.Get(usualKey)+got.next(t).Header.Get(usualKey), "")
		a.AwaitMetric(`breakwater_queue_skipped_total{route="charge",reason="not-idempotent"}`, 2)

		body := strings.Repeat("0123456789", 20_000)
		wantQueued(c.Send(http.MethodPost, "/", body, usualKey+": order-17"))
		for _, turn := range []string{"the live call", "the first delivery", "the second"} {
			write := got.next(t)
			rig.Equal(t, "the keys of "+turn, fmt.Sprint(write.Header.Values(usualKey)), "[order-17]")
			rig.Equal(t, "the body of "+turn+" is whole", write.body == body, true)
		}
		a.AwaitMetric(deliveries("delivered"), 1)
		a.AwaitMetric(deliveries("postponed"), 1)
	})
}

func TestAWriteThatReachedTheFailoverIsNotQueued(t *testing.T) {
	t.Parallel()
	backup := rig.Serve(t, unavailable)
	a := protectWithQueue(t, rig.FreePort(t), keyedRetry, noBreaker, queueRule(rig.StartBroker(t)),
		fmt.Sprintf("fallback: {failover: {host: 127.0.0.1, port: %s}}", backup.Port))
	c := a.Caller(rig.HTTP1)
	c.Post("/", usualKey+": 1").WantStatus(503).WantHeader(queueSkipped, "sent-to-failover")
	backup.Close()
	wantQueued(c.Post("/", usualKey+": 2"))
}

// unsized hides a body's length, so that it is sent in chunks or frames.
func unsized(body string) io.Reader { return io.MultiReader(strings.NewReader(body)) }

func TestBodiesAreStoredWholeUpToTheLimit(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		got := newLedger()
		up := rig.Serve(t, got.then(healthy))
		a := holding(t, up.Port, queueRule(rig.StartBroker(t), "maxBodySize: 300000"))
		c := a.Caller(protocol)
		c.Transport.ExpectContinueTimeout = rig.Patience
		stored := map[string]string{}
		for _, size := range []int{0, 1, 20_000, 300_000, 300_001} {
			body := strings.Repeat("0123456789", size/10+1)[:size]
			for _, headers := range [][]string{nil, {"Expect: 100-continue"}} {
				for _, reader := range []io.Reader{strings.NewReader(body), unsized(body)} {
					answer := c.Do(c.Request(http.MethodPost, "/", reader, headers...)).WantTook(0, soon)
					if size > 300_000 {
						answer.WantFailure(rig.CircuitOpen, rig.NotSent).WantHeader(queueSkipped, "body-too-large")
					} else {
						stored[wantQueued(answer)] = body
					}
				}
			}
		}
		release(a)
		for range len(stored) {
			write := got.next(t)
			want, known := stored[write.Header.Get(usualKey)]
			if !known || write.body != want || write.Header.Get("Expect") != "" {
				t.Errorf("got %d bytes with %v, want %d", len(write.body), write.Header, len(want))
			}
		}
		a.AwaitMetric(deliveries("delivered"), 16)
	})
}

func TestABodyIsCollectedAfterAnEarlyFailure(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		got, answered := newLedger(), make(chan struct{})
		up := rig.Serve(t, inTurn(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			_, _ = io.CopyN(io.Discard, r.Body, 5)
			w.WriteHeader(http.StatusServiceUnavailable)
			flush(w, "")
			close(answered)
		}, got.then(healthy)))
		c := protectWithQueue(t, up.Port, keyedRetry, queueRule(rig.StartBroker(t))).Caller(protocol)
		body, writer := io.Pipe()
		call := c.Begin(c.Request(http.MethodPost, "/", body, usualKey+": 1"))
		_, _ = io.WriteString(writer, "first")
		rig.Receive(t, "the early answer", answered)
		rest := strings.Repeat("x", 100_000)
		_, _ = io.WriteString(writer, rest)
		_ = writer.Close()
		wantQueued(call.Answer())
		rig.Equal(t, "the body is whole", got.next(t).body == "first"+rest, true)
	})
}

func TestWhatCannotBeRepeatedWholeIsNotStored(t *testing.T) {
	t.Parallel()
	got := newLedger()
	a := holding(t, rig.Serve(t, got.then(healthy)).Port, queueRule(rig.StartBroker(t)))
	const post, chunked = "POST / HTTP/1.1", "Transfer-Encoding: chunked"

	for _, cut := range []string{head(post, "Host: h", "Content-Length: 10") + "12345", head(post, "Host: h", chunked) + "5\r\n12345\r\n"} {
		w := dial(t, a.Local)
		w.send(cut)
		w.closeWrite()
		text, _ := w.rest()
		rig.Equal(t, "the answer to a body that is cut short", text, "")
	}
	malformed := dial(t, a.Local)
	malformed.send(head(post, "Host: h", chunked, "Expect: 100-continue"))
	malformed.want(head("HTTP/1.1 100 Continue"))
	malformed.send("zz\r\n")
	malformed.wantResponse(400)
	for _, request := range []string{
		head(post, "Host: h", chunked) + "1\r\na\r\n0\r\nChecksum: 1\r\n\r\n",
		head(post, "Host: h", "Upgrade: websocket", "Connection: Upgrade"),
		head(post, "Host: h", "Authorization: NTLM abc"),
		head(post, "Host: h", "Content-Type: application/grpc-web+proto"),
		head("OPTIONS / HTTP/1.1", "Host: h"),
	} {
		w := dial(t, a.Local)
		w.send(request)
		rig.Equal(t, request, w.wantResponse(503).Get(queueSkipped), "unsupported")
	}

	c := a.Caller(rig.H2C)
	callGRPC(c).WantGRPCFailure(rig.CircuitOpen, rig.NotSent).WantHeader(queueSkipped, "unsupported")
	body, writer := io.Pipe()
	call := c.Begin(c.Request(http.MethodPost, "/", body))
	_, _ = io.WriteString(writer, "12345")
	_ = writer.CloseWithError(io.ErrUnexpectedEOF)
	call.Answer()

	// The connection of a write that was stored serves the next request.
	whole := dial(t, a.Local)
	whole.send(head(post, "Host: h", chunked) + "2;x=y\r\nwh\r\n3\r\nole\r\n0\r\n\r\n" + plainGET)
	whole.wantResponse(202)
	whole.wantResponse(503)
	rig.Equal(t, "stored", len(listQueue(t, a).pending), 1)
	release(a)
	rig.Equal(t, "the body", got.next(t).body, "whole")
}

func TestAWriteWithACredentialGetsNo202UntilThePolicyDecides(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		broker, got := rig.StartBroker(t), newLedger()
		up := serveChangeable(t, unavailable)
		a := protectWithQueue(t, up.Port, keyedRetry, noBreaker, queueRule(broker, "dropHeaders: [Cookie]"))
		c := a.Caller(protocol)
		charge := func() *rig.Answer {
			return c.Post("/", usualKey+": 1", "Authorization: Bearer top-secret", "Cookie: a=b", "X-Session-Locale: de", "X-Page-Token: 2")
		}
		const writes = 30
		for range writes {
			charge().WantStatus(503).WantBody("unavailable").WantHeader(queueSkipped, "credential-header")
		}
		a.AwaitMetric(`breakwater_queue_skipped_total{route="charge",reason="credential-header"}`, writes)
		a.AwaitLog("authorization, x-session-locale", "keepHeaders", "dropHeaders")
		if log := a.Output(); strings.Count(log, "dropHeaders") > writes/2 || strings.Contains(log, "top-secret") {
			t.Errorf("the log has a line for each write, or a credential:\n%s", log)
		}
		awaitQueue(t, a, 0, 0)

		a.SetRules(keyedRetry, noBreaker, queueRule(broker, "dropHeaders: [Cookie]", "keepHeaders: [Authorization, X-Session-Locale]"))
		wantQueued(charge())
		up.become(got.then(healthy))
		sent := got.next(t).Header
		rig.Equal(t, "headers", fmt.Sprint(sent["Authorization"], sent["Cookie"], sent["X-Session-Locale"], sent["X-Page-Token"]), "[Bearer top-secret] [] [de] [2]")
	})
}

func TestTheBodyOfAWriteWithACredentialIsNotAskedFor(t *testing.T) {
	t.Parallel()
	w := dial(t, holding(t, rig.FreePort(t), queueRule(rig.StartBroker(t))).Local)
	w.send(head("POST / HTTP/1.1", "Host: h", "X-Api-Key: 1", "Content-Length: 5", "Expect: 100-continue"))
	answer := w.wantResponse(503)
	rig.Equal(t, "reason and certainty", answer.Get(queueSkipped)+" "+answer.Get("Breakwater-Sent"), "credential-header no")
}

func TestAStoredWriteIsDeliveredWhateverThePolicyNowSaysOfItsHeaders(t *testing.T) {
	t.Parallel()
	got, broker := newLedger(), rig.StartBroker(t)
	a := holding(t, rig.Serve(t, got.then(healthy)).Port, queueRule(broker, "keepHeaders: [Authorization]", "dropHeaders: [Cookie]"))
	wantQueued(a.Caller(rig.HTTP1).Post("/", "Authorization: kept", "Cookie: a=b"))
	a.SetRules(queueRule(broker))
	release(a)
	rig.Equal(t, "Authorization", got.next(t).Header.Get("Authorization"), "kept")
	a.AwaitMetric(deliveries("delivered"), 1)
}

func TestCredentialsAreStoredOnlyIfNamed(t *testing.T) {
	t.Parallel()
	got, broker := newLedger(), rig.StartBroker(t)
	a := holding(t, rig.Serve(t, got.then(reply(401, "who?"))).Port, "retry: {idempotencyHeader: X-Request-Token}",
		queueRule(broker, "keepHeaders: [x-api-key]", "dropHeaders: [Authorization, cookie]"))
	answer := a.Caller(rig.HTTP1).Post("/charge?card=query-secret", "Authorization: Bearer left-out", "Cookie: left-out", "X-Api-Key: kept-secret", "X-Request-Token: 17")
	var receipt struct {
		IdempotencyKey string
		OmittedHeaders []string
	}
	rig.Check(t, json.Unmarshal([]byte(answer.WantStatus(202).Body), &receipt))
	rig.Equal(t, "receipt", fmt.Sprint(receipt), "{17 [authorization cookie]}")
	if stored := rawPending(t, broker); !strings.Contains(stored, "kept-secret") || strings.Contains(stored, "left-out") {
		t.Errorf("the broker holds %q", stored)
	}

	release(a)
	sent := got.next(t).Header
	rig.Equal(t, "headers", sent.Get("Authorization")+sent.Get("Cookie")+sent.Get(usualKey)+sent.Get("X-Api-Key")+sent.Get("X-Request-Token"), "kept-secret17")
	a.AwaitMetric(deliveries("refused"), 1)
	listing := runQueue(t, a, "list", rig.PolicyName)
	if !strings.Contains(listing, "refused: status 401, sent without authorization, cookie") || strings.Contains(listing+a.Output(), "secret") {
		t.Errorf("the listing is\n%s\nand the log\n%s", listing, a.Output())
	}
}

func TestObserveAndBypassNeitherStoreNorDeliver(t *testing.T) {
	t.Parallel()
	up := rig.Serve(t, unavailable)
	a := holding(t, up.Port, keyedRetry, queueRule(rig.StartBroker(t)))
	c := a.Caller(rig.HTTP1)
	wantQueued(c.Post("/"))

	override(a, "Bypass until 2099-01-01T00:00:00Z")
	c.Post("/", usualKey+": 1").WantStatus(503).WantHeader(queueSkipped, "")
	awaitProblem(a, "not delivered in Observe mode or under a Bypass")
	policy := a.Policy()
	policy.Override, policy.Spec = "", []string{"mode: Observe"}
	a.Reload(policy)
	c.Post("/", usualKey+": 2").WantStatus(503).WantHeader(queueSkipped, "")
	rig.Equal(t, "stored", len(listQueue(t, a).pending), 1)
	up.WantCalls(2)
}

func TestAWriteThatOffersH2CIsStoredWithoutTheOffer(t *testing.T) {
	t.Parallel()
	got := newLedger()
	a := holding(t, rig.Serve(t, got.then(healthy)).Port, queueRule(rig.StartBroker(t)))
	w := dial(t, a.Local)
	w.send(offersH2C("POST / HTTP/1.1", "Content-Length: 5") + "order")
	w.wantResponse(202)
	release(a)
	write := got.next(t)
	rig.Equal(t, "body and offer", write.body+write.Header.Get("Upgrade")+write.Header.Get("HTTP2-Settings"), "order")
}
