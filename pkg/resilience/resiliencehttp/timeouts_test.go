package resiliencehttp

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/pkg/resilience"
)

func newGuard(t *testing.T, policy resilience.Policy) *resilience.Guard {
	t.Helper()
	guard, err := resilience.NewGuard(policy, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(guard.Executor().Breaker().Stop)
	return guard
}

// inMemory returns net/http's transport over pipes, for virtual time. The server reads
// a request's head, and then sends the pieces with a pause between any two.
func inMemory(t *testing.T, pause time.Duration, pieces ...string) *http.Transport {
	return &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			_, _ = http.ReadRequest(bufio.NewReader(server))
			for _, piece := range pieces {
				_, _ = io.WriteString(server, piece)
				select {
				case <-time.After(pause):
				case <-t.Context().Done():
				}
			}
		}()
		return client, nil
	}}
}

func get(client *http.Client) error {
	response, err := client.Get("http://payments/")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.ReadAll(response.Body)
	return err
}

func limitOf(err error) resilience.Limit {
	if named, ok := errors.AsType[*resilience.Error](err); ok {
		return named.Limit
	}
	return ""
}

func TestWhichSilenceTimesOut(t *testing.T) {
	const ok, interim = "HTTP/1.1 200 OK\r\n", "HTTP/1.1 102 Processing\r\n\r\n"
	ndjson := []string{ok + "Content-Type: application/x-ndjson\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n{}\n\r\n", "3\r\n{}\n\r\n0\r\n\r\n"}
	for _, test := range []struct {
		name     string
		timeouts resilience.Timeouts
		pause    time.Duration
		pieces   []string
		want     resilience.Limit
	}{
		{name: "a quiet body of unknown length", pause: 310 * time.Second, pieces: ndjson}, // grpc-web#361
		{name: "the same with a written idle", timeouts: resilience.Timeouts{Idle: time.Minute}, pause: 310 * time.Second, pieces: ndjson, want: resilience.LimitIdle},
		{name: "a quiet body of known length", pause: 310 * time.Second, pieces: []string{ok + "Content-Length: 2\r\n\r\na", "b"}, want: resilience.LimitIdle},
		{name: "a head that has begun", pause: 7 * time.Second, pieces: []string{"", ok, "Content-Length: 0\r\n\r\n"}},
		{name: "interim responses for too long", pause: 7 * time.Second, pieces: []string{interim, interim, interim, interim}, want: resilience.LimitTotal},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				guard := newGuard(t, resilience.Policy{Timeouts: test.timeouts, Retry: resilience.RetryConfig{MaxAttempts: 1}})
				err := get(&http.Client{Transport: &Transport{Guard: guard, Base: inMemory(t, test.pause, test.pieces...)}})
				if limitOf(err) != test.want || (err == nil) != (test.want == "") {
					t.Errorf("got %v, want the limit %q", err, test.want)
				}
			})
		})
	}
}

// A client's Timeout both ends the request's context and closes its Cancel channel, in either order.
func TestAClientsTimeoutIsTheCallerGivingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := newGuard(t, resilience.Policy{Breaker: resilience.BreakerConfig{ConsecutiveFailures: 1}})
		client := &http.Client{Timeout: time.Second, Transport: &Transport{Guard: guard, Base: inMemory(t, time.Hour, "")}}
		for range 200 {
			if err := get(client); err == nil {
				t.Fatal("a call that hangs has succeeded")
			}
		}
		if status := guard.Executor().Breaker().Status(); status.State != resilience.Closed {
			t.Errorf("the breaker is %+v", status)
		}
	})
}

func TestADialThatHangsCountsAgainstTheAddress(t *testing.T) {
	for name, patience := range map[string]time.Duration{"the caller gives up": time.Second, "it times out": time.Hour} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				guard := newGuard(t, resilience.Policy{})
				client := &http.Client{Timeout: patience, Transport: &Transport{Guard: guard, Base: &http.Transport{
					DialContext: func(context.Context, string, string) (net.Conn, error) {
						<-t.Context().Done()
						return nil, t.Context().Err()
					},
				}}}
				for range 3 {
					_ = get(client)
				}
				tripped := guard.Executor().Breaker().Tripped()
				if len(tripped) != 1 || tripped[0].Address != "payments" || tripped[0].Unreachable != (patience == time.Hour) {
					t.Errorf("the breakers are %+v", tripped)
				}
			})
		})
	}
}

// untraced is a transport that reports nothing to httptrace. It reads a request and hangs.
type untraced struct{}

func (untraced) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	_, _ = io.Copy(io.Discard, request.Body)
	<-request.Context().Done()
	return nil, request.Context().Err()
}

func TestResponseTimeoutFollowsAnUploadOnAnyTransport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		request := httptest.NewRequest(http.MethodPost, "http://payments/", strings.NewReader("order"))
		_, err := (&Transport{Guard: newGuard(t, resilience.Policy{}), Base: untraced{}}).RoundTrip(request) //nolint:bodyclose // There is none.
		if limitOf(err) != resilience.LimitResponse {
			t.Errorf("got %v", err)
		}
	})
}
