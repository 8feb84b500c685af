package resiliencegrpc_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/breakwater-dev/breakwater/pkg/resilience"
	"github.com/breakwater-dev/breakwater/pkg/resilience/resiliencegrpc"
)

// Watch ends at once with NotFound, unless it is asked to stay "quiet" or to "talk".
func (*server) Watch(request *health.HealthCheckRequest, stream health.Health_WatchServer) error {
	switch request.GetService() {
	case "":
		return status.Error(codes.NotFound, "no such service")
	case "talk":
		_ = stream.Send(new(health.HealthCheckResponse))
	}
	<-stream.Context().Done()
	return status.FromContextError(stream.Context().Err()).Err()
}

func connect(t *testing.T, policy resilience.Policy) (*grpc.ClientConn, *resilience.Guard) {
	t.Helper()
	_, address, stop := serve()
	t.Cleanup(stop)
	guard, err := resilience.NewGuard(policy, nil)
	if err != nil {
		t.Fatal(err)
	}
	protect := &resiliencegrpc.Interceptor{Guard: guard}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStreamInterceptor(protect.Stream))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn, guard
}

func wantPlacesFreed(t *testing.T, guard *resilience.Guard) {
	t.Helper()
	bulkhead := guard.Executor().Bulkhead()
	for deadline := time.Now().Add(20 * time.Second); bulkhead.Usage().InUse > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	if usage := bulkhead.Usage(); usage.InUse != 0 {
		t.Errorf("the bulkhead is left with %+v", usage)
	}
}

func TestAStreamIsCountedBeforeItsCallerSeesTheEnd(t *testing.T) {
	conn, _ := connect(t, resilience.Policy{Bulkhead: resilience.BulkheadConfig{MaxConcurrent: 1}})
	for range 200 {
		stream, err := health.NewHealthClient(conn).Watch(t.Context(), new(health.HealthCheckRequest))
		if err == nil {
			_, err = stream.Recv()
		}
		if status.Code(err) != codes.NotFound {
			t.Fatal(err)
		}
	}
}

// The race detector is half of this test.
func TestAStreamMayBeCancelledAtAnyMoment(t *testing.T) {
	conn, guard := connect(t, resilience.Policy{Breaker: resilience.BreakerConfig{ConsecutiveFailures: 1}})
	var callers sync.WaitGroup
	for i := range 300 {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Duration(i)*5*time.Microsecond, cancel)
		stream, err := health.NewHealthClient(conn).Watch(ctx, &health.HealthCheckRequest{Service: []string{"", "quiet", "talk"}[i%3]})
		if err != nil || i%2 == 0 {
			continue // it is never read
		}
		callers.Go(func() {
			for err == nil {
				_, err = stream.Recv()
			}
			_, _ = stream.Trailer(), stream.Context()
		})
	}
	callers.Wait()
	wantPlacesFreed(t, guard)
	if status := guard.Executor().Breaker().Status(); status.State != resilience.Closed {
		t.Errorf("the breaker is %+v", status)
	}
}

func TestAQuietStreamOutlivesTheTimeoutsAndEndsWithItsConnection(t *testing.T) {
	const brief = 50 * time.Millisecond
	conn, guard := connect(t, resilience.Policy{Timeouts: resilience.Timeouts{Response: brief, Total: brief, Idle: brief}})
	_, err := health.NewHealthClient(conn).Watch(t.Context(), &health.HealthCheckRequest{Service: "quiet"})
	time.Sleep(5 * brief)
	if usage := guard.Executor().Bulkhead().Usage(); err != nil || usage.InUse != 1 {
		t.Errorf("past the timeouts: %v, %+v", err, usage)
	}
	conn.Close()
	wantPlacesFreed(t, guard)
}
