package resiliencegrpc_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/pkg/resilience"
	"github.com/breakwater-dev/breakwater/pkg/resilience/resiliencegrpc"
)

// server ends each call as the request's service says: with that code, never
// ("hang"), or with Unavailable the first time ("flaky").
type server struct {
	health.UnimplementedHealthServer
	calls atomic.Int32
}

func (s *server) Check(ctx context.Context, request *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	code, _ := strconv.Atoi(request.GetService())
	switch n := s.calls.Add(1); {
	case request.GetService() == "hang":
		<-ctx.Done()
		return nil, status.FromContextError(ctx.Err()).Err()
	case request.GetService() == "flaky" && n == 1:
		code = int(codes.Unavailable)
	}
	return &health.HealthCheckResponse{Status: health.HealthCheckResponse_SERVING}, status.Error(codes.Code(code), "as asked")
}

func (s *server) Watch(request *health.HealthCheckRequest, stream health.Health_WatchServer) error {
	_, err := s.Check(stream.Context(), request)
	return err
}

func serve() (s *server, address string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	s, running := new(server), grpc.NewServer()
	health.RegisterHealthServer(running, s)
	go func() { _ = running.Serve(listener) }()
	return s, listener.Addr().String(), running.Stop
}

func ExampleInterceptor() {
	flaky, address, stop := serve()
	defer stop()

	guard, err := resilience.NewGuard(resilience.DefaultPolicy(), nil)
	if err != nil {
		panic(err)
	}
	protect := &resiliencegrpc.Interceptor{Guard: guard, Idempotent: []string{"/grpc.health.v1.Health/Check"}}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(protect.Unary), grpc.WithChainStreamInterceptor(protect.Stream))
	if err != nil {
		panic(err)
	}
	defer conn.Close()

	reply, err := health.NewHealthClient(conn).Check(context.Background(), &health.HealthCheckRequest{Service: "flaky"})
	fmt.Println(reply.GetStatus(), err, "after", flaky.calls.Load(), "calls")
	// Output: SERVING <nil> after 2 calls
}

func connect(t *testing.T, address string, idempotent ...string) (health.HealthClient, *executor.Guard) {
	t.Helper()
	policy := resilience.DefaultPolicy()
	policy.Retry.InitialDelay, policy.Timeouts.Response, policy.Breaker.ConsecutiveFailures = time.Millisecond, time.Second, 1
	guard, err := resilience.NewGuard(policy, nil)
	if err != nil {
		t.Fatal(err)
	}
	protect := &resiliencegrpc.Interceptor{Guard: guard, Idempotent: idempotent}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(protect.Unary), grpc.WithChainStreamInterceptor(protect.Stream))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return health.NewHealthClient(conn), guard.Executor()
}

func TestUnaryCallsAreJudgedAsByTheAgent(t *testing.T) {
	for _, test := range []struct {
		name, ask, idempotent string
		down                  bool
		code                  codes.Code
		cause                 error
		calls                 int32
		opens                 bool
	}{
		{name: "not found", ask: "5", code: codes.NotFound, calls: 1},
		{name: "exhausted", ask: "8", code: codes.ResourceExhausted, calls: 1},
		{name: "unavailable with no opt-in", ask: "14", code: codes.Unavailable, calls: 1, opens: true},
		{name: "unavailable", ask: "14", idempotent: "/grpc.health.v1.Health/", code: codes.Unavailable, calls: 3, opens: true},
		{name: "a hang", ask: "hang", code: codes.DeadlineExceeded, cause: resilience.Timeout, calls: 1, opens: true},
		{name: "no server", down: true, code: codes.Unavailable, cause: resilience.ConnectFailed, opens: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			s, address, stop := serve()
			defer stop()
			if test.down {
				stop()
			}
			client, _ := connect(t, address, test.idempotent)
			_, err := client.Check(t.Context(), &health.HealthCheckRequest{Service: test.ask})
			if status.Code(err) != test.code || test.cause != nil && !errors.Is(err, test.cause) || s.calls.Load() != test.calls {
				t.Errorf("got %v after %d calls", err, s.calls.Load())
			}
			if _, err = client.Check(t.Context(), &health.HealthCheckRequest{}); errors.Is(err, resilience.CircuitOpen) != test.opens {
				t.Errorf("the next call got %v", err)
			}
		})
	}
}

func TestAStreamHoldsItsPlaceAndCountsByItsStatus(t *testing.T) {
	_, address, stop := serve()
	defer stop()
	client, executor := connect(t, address)
	settled := func(want resilience.State) {
		t.Helper()
		for deadline := time.Now().Add(20 * time.Second); executor.Bulkhead().Usage().InUse > 0 && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		if usage, got := executor.Bulkhead().Usage(), executor.Breaker().Status().State; usage.InUse != 0 || got != want {
			t.Fatalf("the breaker is %v and the bulkhead %+v", got, usage)
		}
	}

	ctx, cancel := context.WithCancel(t.Context())
	_, err := client.Watch(ctx, &health.HealthCheckRequest{Service: "hang"})
	time.Sleep(1200 * time.Millisecond)
	if err != nil || executor.Bulkhead().Usage().InUse != 1 {
		t.Errorf("past the response timeout: %v, %+v", err, executor.Bulkhead().Usage())
	}
	cancel()
	settled(resilience.Closed)

	stream, err := client.Watch(t.Context(), &health.HealthCheckRequest{Service: "13"})
	if err == nil {
		_, err = stream.Recv()
	}
	if status.Code(err) != codes.Internal {
		t.Errorf("got %v", err)
	}
	settled(resilience.Open)
}
