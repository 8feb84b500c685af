package agent_test

import (
	"context"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// A gRPC server sends its SETTINGS before the caller has said anything, as MySQL does its greeting.
func TestASilentCallerDoesNotCostGRPCItsRules(t *testing.T) {
	t.Parallel()
	listener, port := rig.Listen(t, 0)
	server := grpc.NewServer()
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	a := rig.Protect(t, port)

	portCheck := dial(t, a.Local)
	portCheck.closeWrite()
	portCheck.wantClosed()

	c := a.Caller(rig.H2C)
	c.Transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		defer time.Sleep(500 * ms)
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	callGRPC(c).WantGRPCStatus(grpcUnimplemented)
	a.AwaitMetric(successes, 1)
	rig.Equal(t, "the enforcement", a.Dependency().Enforcement, agentconfig.EnforcementRequests)
}
