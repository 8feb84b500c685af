package resiliencegrpc_test

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/breakwater-dev/breakwater/pkg/resilience"
	"github.com/breakwater-dev/breakwater/pkg/resilience/resiliencegrpc"
)

// server fails its first call with Unavailable.
type server struct {
	health.UnimplementedHealthServer
	calls atomic.Int32
}

func (s *server) Check(context.Context, *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	if s.calls.Add(1) == 1 {
		return nil, status.Error(codes.Unavailable, "not yet")
	}
	return &health.HealthCheckResponse{Status: health.HealthCheckResponse_SERVING}, nil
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

	reply, err := health.NewHealthClient(conn).Check(context.Background(), &health.HealthCheckRequest{})
	fmt.Println(reply.GetStatus(), err, "after", flaky.calls.Load(), "calls")
	// Output: SERVING <nil> after 2 calls
}
