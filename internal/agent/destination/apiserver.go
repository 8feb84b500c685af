package destination

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"

	"github.com/breakwater-dev/breakwater/internal/agent/resolve"
)

// APIServer returns the addresses at which the kubelet told this container to
// find the Kubernetes API, or none outside a pod. Some providers give a name.
func APIServer(ctx context.Context, resolver *resolve.Resolver) ([]netip.AddrPort, error) {
	host, portText, _ := net.SplitHostPort(apiServerFromEnvironment())
	if host == "" {
		return nil, nil
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("KUBERNETES_SERVICE_PORT: %q is not a port", portText)
	}
	addrs, err := resolver.Lookup(ctx, host)
	if err != nil {
		return nil, fmt.Errorf("KUBERNETES_SERVICE_HOST: %w", err)
	}
	servers := make([]netip.AddrPort, len(addrs))
	for i, addr := range addrs {
		servers[i] = netip.AddrPortFrom(addr.Unmap(), uint16(port))
	}
	return servers, nil
}

func apiServerFromEnvironment() string {
	return net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
}
