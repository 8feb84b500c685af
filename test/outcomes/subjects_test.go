package outcomes_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/pkg/resilience"
	"github.com/breakwater-dev/breakwater/pkg/resilience/resiliencegrpc"
	"github.com/breakwater-dev/breakwater/pkg/resilience/resiliencehttp"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// kind is a subject, or a set of them.
type kind uint

const (
	agentHTTP1 kind = 1 << iota
	agentH2C
	agentGRPC
	libraryHTTP1
	libraryH2C
	libraryGRPC
	do

	anyAgent = agentHTTP1 | agentH2C | agentGRPC
	anyHTTP1 = agentHTTP1 | libraryHTTP1
	anyGRPC  = agentGRPC | libraryGRPC
)

var kindNames = map[kind]string{
	agentHTTP1: "agent HTTP1", agentH2C: "agent h2c", agentGRPC: "agent gRPC",
	libraryHTTP1: "resiliencehttp HTTP1", libraryH2C: "resiliencehttp h2c", libraryGRPC: "resiliencegrpc", do: "Do",
}

func (k kind) in(set kind) bool { return k&set != 0 }

func (k kind) protocol() rig.Protocol {
	if k.in(agentH2C | libraryH2C) {
		return rig.H2C
	}
	return rig.HTTP1
}

// subject is what stands between the caller and the server.
type subject interface {
	newClient() client
	reconfigure(rules)
	// attempts counts those of the calls that have ended.
	attempts() int
	placesInUse() int
	// tripped reports whether some breaker is not closed.
	tripped() bool
}

// rules are what differs from the built-in ones, apart from a short backoff.
type rules struct {
	timeouts resilience.Timeouts
	adaptive bool
	places   int
}

// failuresToOpen in a row open the Classic breaker.
const failuresToOpen = 8

func newSubject(t *testing.T, k kind, server rig.Port, r rules) subject {
	if k.in(anyAgent) {
		return &agent{t: t, kind: k, Agent: rig.Protect(t, server, r.yaml()...)}
	}
	guard, err := resilience.NewGuard(r.policy(), nil)
	rig.Check(t, err)
	return &library{t: t, kind: k, server: server, guard: guard}
}

func (r rules) yaml() []string {
	var timeouts []string
	for name, length := range map[string]time.Duration{"response": r.timeouts.Response, "idle": r.timeouts.Idle} {
		if length > 0 {
			timeouts = append(timeouts, name+": "+length.String())
		}
	}
	lines := []string{
		"retry: {initialDelay: 50ms}",
		"timeouts: {" + strings.Join(timeouts, ", ") + "}",
		fmt.Sprintf("bulkhead: {maxConcurrent: %d}", r.places),
		"routes: [{name: read, match: {pathPrefix: " + reads + "}, idempotent: true}]",
	}
	if !r.adaptive {
		lines = append(lines, fmt.Sprintf("circuitBreaker: {consecutiveFailures: %d, openDuration: 10m}", failuresToOpen))
	}
	return lines
}

func (r rules) policy() resilience.Policy {
	policy := resilience.Policy{Timeouts: r.timeouts}
	policy.Retry.InitialDelay = 50 * time.Millisecond
	policy.Bulkhead.MaxConcurrent = r.places
	if !r.adaptive {
		policy.Breaker = resilience.BreakerConfig{ConsecutiveFailures: failuresToOpen, OpenDuration: 10 * time.Minute}
	}
	return policy
}

type agent struct {
	*rig.Agent
	t    *testing.T
	kind kind
}

func (a *agent) newClient() client {
	if a.kind == agentGRPC {
		return grpcClient(a.t, a.Local)
	}
	return httpClient(newTransport(a.t, a.kind.protocol()), a.Local)
}

func (a *agent) reconfigure(r rules) { a.SetRules(r.yaml()...) }

func (a *agent) attempts() int {
	admitted := a.Metric("breakwater_calls_total") - a.Metric(`breakwater_calls_total{outcome="rejected"}`)
	return int(admitted + a.Metric("breakwater_retries_total"))
}

func (a *agent) placesInUse() int { return int(a.Metric("breakwater_bulkhead_in_use")) }

func (a *agent) tripped() bool { return a.Dependency().Breaker != agentconfig.BreakerClosed }

// whyBrokenOff returns the cause of an HTTP body that the agent broke off. It has no way
// to tell the caller, but it counts timeouts.
func (a *agent) whyBrokenOff() resilience.Cause {
	if a.Metric("breakwater_timeouts_total") > 0 {
		return resilience.Timeout
	}
	return resilience.UpstreamReset
}

type library struct {
	t      *testing.T
	kind   kind
	server rig.Port
	guard  *resilience.Guard
	made   atomic.Int32
}

func (l *library) newClient() client {
	if l.kind == libraryGRPC {
		protect := &resiliencegrpc.Interceptor{Guard: l.guard, Idempotent: []string{reads + "/"}}
		return grpcClient(l.t, l.server,
			grpc.WithChainUnaryInterceptor(protect.Unary, l.countUnary), grpc.WithChainStreamInterceptor(protect.Stream, l.countStream))
	}
	base := countingTransport{newTransport(l.t, l.kind.protocol()), &l.made}
	if l.kind == do {
		return l.doClient(base)
	}
	return httpClient(&resiliencehttp.Transport{Guard: l.guard, Base: base}, l.server)
}

// doClient gives Do a function that calls the server, as a program would write it.
func (l *library) doClient(transport http.RoundTripper) client {
	errNotFound := errors.New("not found")
	return func(ctx context.Context, c call, _ func()) ending {
		_, err := resilience.Do(ctx, l.guard, resilience.Repeat(!c.write), func(ctx context.Context) (none struct{}, err error) {
			response, err := transport.RoundTrip(newRequest(ctx, l.server, c))
			if err != nil {
				return none, err
			}
			defer response.Body.Close()
			switch response.StatusCode {
			case http.StatusOK:
				return none, nil
			case http.StatusNotFound:
				return none, resilience.Answered(errNotFound)
			}
			return none, errors.New(response.Status)
		})
		switch {
		case err == nil:
			return status(200)
		case errors.Is(err, errNotFound):
			return status(404)
		}
		return endingOf(ctx, err)
	}
}

func (l *library) reconfigure(r rules) { rig.Check(l.t, l.guard.Reconfigure(r.policy())) }
func (l *library) attempts() int       { return int(l.made.Load()) }
func (l *library) placesInUse() int    { return l.guard.Executor().Bulkhead().Usage().InUse }

func (l *library) tripped() bool {
	return l.guard.Executor().Breaker().Status().State != resilience.Closed
}

func (l *library) countUnary(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	l.made.Add(1)
	return invoke(ctx, method, request, reply, conn, options...)
}

func (l *library) countStream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	l.made.Add(1)
	return open(ctx, desc, conn, method, options...)
}

type countingTransport struct {
	base http.RoundTripper
	made *atomic.Int32
}

func (c countingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	c.made.Add(1)
	return c.base.RoundTrip(request)
}
