package resiliencehttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/breakwater-dev/breakwater/pkg/resilience"
	"github.com/breakwater-dev/breakwater/pkg/resilience/classify"
)

const brief = 200 * time.Millisecond

// fixture is a client and a real server. handle is told which request it has, from 1.
type fixture struct {
	*testing.T
	transport *Transport
	url       string
	requests  atomic.Int32
	// refusals is how many dials are yet to fail.
	refusals atomic.Int32
}

func newFixture(t *testing.T, edit func(*resilience.Policy), handle func(n int32, w http.ResponseWriter, r *http.Request)) *fixture {
	t.Helper()
	t.Parallel()
	f, policy := &fixture{T: t}, resilience.DefaultPolicy()
	policy.Retry.InitialDelay = time.Millisecond
	if edit != nil {
		edit(&policy)
	}
	guard, err := resilience.NewGuard(policy, nil)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(f.requests.Add(1), w, r) }))
	f.url, f.transport = server.URL, &Transport{Guard: guard, Base: &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if f.refusals.Add(-1) >= 0 {
				return nil, errors.New("refused")
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
	t.Cleanup(func() {
		f.transport.CloseIdleConnections()
		server.Close()
		if usage := guard.Executor().Bulkhead().Usage(); usage.InUse != 0 {
			t.Errorf("the bulkhead is left with %+v", usage)
		}
	})
	return f
}

// call returns the status and the body.
func (f *fixture) call(method string, body io.Reader, fields ...string) (string, error) {
	request, _ := http.NewRequestWithContext(f.Context(), method, f.url, body)
	for _, name := range fields {
		request.Header.Set(name, "1")
	}
	response, err := f.transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(text)), err
}

func (f *fixture) want(answer string, requests int32, method string, body io.Reader, fields ...string) {
	f.Helper()
	f.requests.Store(0)
	if got, err := f.call(method, body, fields...); got != answer || err != nil || f.requests.Load() != requests {
		f.Errorf("%s: got %q, %v after %d requests; want %q after %d", method, got, err, f.requests.Load(), answer, requests)
	}
}

func (f *fixture) wantError(cause resilience.Cause, limit resilience.Limit, method string, body io.Reader) {
	f.Helper()
	_, err := f.call(method, body)
	if got, _ := errors.AsType[*resilience.Error](err); got == nil || got.Cause != cause || got.Limit != limit {
		f.Errorf("%s: got %v, want %s (%s)", method, err, cause, limit)
	}
}

func busyThenEcho(n int32, w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if n == 1 {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = w.Write(body)
}

// oneShot is a body with no GetBody, which cannot be read once it is closed.
type oneShot struct {
	text   io.Reader
	closes atomic.Int32
	closed chan struct{}
}

func newOneShot() *oneShot {
	return &oneShot{text: strings.NewReader("pay"), closed: make(chan struct{})}
}

func (b *oneShot) Read(p []byte) (int, error) {
	if b.closes.Load() > 0 {
		return 0, io.ErrClosedPipe
	}
	return b.text.Read(p)
}

func (b *oneShot) Close() error {
	b.closes.Add(1)
	close(b.closed) // a second close panics
	return nil
}

func TestAWriteIsSentAgainOnlyWithAnOptIn(t *testing.T) {
	f := newFixture(t, nil, busyThenEcho)
	f.want("200 ", 2, http.MethodGet, nil)
	f.want("503 pay", 1, http.MethodPost, strings.NewReader("pay"), "Key")

	rules := classify.Default()
	rules.IdempotencyHeader, f.transport.Rules = "key", &rules
	f.want("200 pay", 2, http.MethodPost, strings.NewReader("pay"), "Key")
	f.want("503 pay", 1, http.MethodPost, newOneShot(), "Key")
}

func TestAnyBodySurvivesFailedDialsAndIsClosedOnce(t *testing.T) {
	f := newFixture(t, nil, busyThenEcho)
	delivered, lost := newOneShot(), newOneShot()
	f.refusals.Store(3)
	f.wantError(resilience.ConnectFailed, "", http.MethodPost, lost)
	f.refusals.Store(2)
	f.want("503 pay", 1, http.MethodPost, delivered)
	<-lost.closed
	<-delivered.closed
}

func TestTheLastRealResponseReturns(t *testing.T) {
	f := newFixture(t, nil, func(n int32, w http.ResponseWriter, _ *http.Request) {
		if n > 1 {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, "busy", http.StatusServiceUnavailable)
	})
	f.want("503 busy\n", 3, http.MethodGet, nil)
}

func TestABodyThatFailsIsTheCallersFaultAndARejectedOneIsClosed(t *testing.T) {
	f := newFixture(t, func(p *resilience.Policy) { p.Breaker.ConsecutiveFailures = 1 }, func(_ int32, w http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		w.WriteHeader(http.StatusInternalServerError)
	})
	f.wantError(resilience.Cancelled, "", http.MethodPost, iotest.ErrReader(io.ErrNoProgress))
	if got, err := f.call(http.MethodGet, nil); got != "500 " {
		t.Errorf("got %q, %v", got, err)
	}
	rejected := newOneShot()
	f.wantError(resilience.CircuitOpen, resilience.LimitBreaker, http.MethodPost, rejected)
	<-rejected.closed
}

func TestASlowUploadAndAQuietEventStreamOutliveTheTimeouts(t *testing.T) {
	f := newFixture(t, func(p *resilience.Policy) {
		p.Timeouts = resilience.Timeouts{Response: 5 * brief, Total: 5 * brief, Idle: 5 * brief}
	},
		func(_ int32, w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
			_ = http.NewResponseController(w).Flush()
			time.Sleep(6 * brief)
			_, _ = w.Write(body)
		})
	body, writer := io.Pipe()
	go func() {
		for range 6 {
			time.Sleep(brief)
			fmt.Fprint(writer, "x")
		}
		writer.Close()
	}()
	f.want("200 xxxxxx", 1, http.MethodPost, body)
}

func TestACallHoldsItsPlaceUntilItsBodyIsClosed(t *testing.T) {
	f := newFixture(t, func(p *resilience.Policy) { p.Bulkhead.MaxConcurrent = 1 }, func(_ int32, w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })
	held, err := (&http.Client{Transport: f.transport}).Get(f.url)
	if err != nil {
		t.Fatal(err)
	}
	f.wantError(resilience.BulkheadFull, resilience.LimitConcurrent, http.MethodGet, nil)
	held.Body.Close()
	f.want("200 ok", 1, http.MethodGet, nil)
}

func TestAnUpgradedConnectionIsTheCallers(t *testing.T) {
	f := newFixture(t, nil, func(_ int32, w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.CopyN(conn, conn, 2)
	})
	response, err := (&http.Client{Transport: f.transport}).Get(f.url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	fmt.Fprint(response.Body.(io.Writer), "hi")
	if echo, err := io.ReadAll(response.Body); string(echo) != "hi" {
		t.Errorf("got %q, %v", echo, err)
	}
}
