package agent_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// A gRPC server sends its SETTINGS before the caller has said anything, as MySQL does its greeting.
func TestASilentCallerDoesNotCostGRPCItsRules(t *testing.T) {
	t.Parallel()
	rig.EachMode(t, func(t *testing.T, mode rig.Mode) {
		port, a := mode.Reach(t, serveGRPC(t, 0).Port)

		// As `nc -z` does: at once, and on a busy machine.
		for _, pause := range []time.Duration{0, 200 * ms} {
			portCheck := dial(t, port)
			time.Sleep(pause)
			portCheck.closeWrite()
			portCheck.rest()
		}

		c := rig.NewCaller(t, port, rig.H2C)
		c.Transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			defer time.Sleep(500 * ms)
			return new(net.Dialer).DialContext(ctx, network, address)
		}
		callGRPC(c).WantGRPCStatus(grpcUnimplemented)
		if a != nil {
			a.AwaitMetric(successes, 1)
			rig.Equal(t, "the enforcement", a.Dependency().Enforcement, agentconfig.EnforcementRequests)
		}
	})
}
