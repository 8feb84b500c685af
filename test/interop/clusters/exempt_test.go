//go:build e2e && linux

package clusters

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/breakwater-dev/breakwater/test/podnet"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// serveAt returns a server in the second namespace that is yet to be started.
func serveAt(t *testing.T, address string) *httptest.Server {
	t.Helper()
	addHost(t, netip.MustParseAddrPort(address).Addr())
	server := &httptest.Server{Config: &http.Server{Handler: http.NotFoundHandler(), ReadHeaderTimeout: rig.Patience}}
	rig.Check(t, podnet.InWorld(func() (err error) {
		server.Listener, err = new(net.ListenConfig).Listen(t.Context(), "tcp", address)
		return err
	}))
	t.Cleanup(server.Close)
	return server
}

func get(t *testing.T, client *http.Client, url string) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	rig.Check(t, err)
	response, err := client.Do(request)
	rig.Check(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestARangeLeavesExemptAddressesAndOthersOnItsPortAlone(t *testing.T) {
	const inRange, outside, linkLocal, apiServer = "10.96.0.20:8080", "10.96.0.200:8080", "169.254.77.7:8080", "10.96.0.21:8080"
	rig.Check(t, podnet.IP("route replace 169.254.77.7 via 10.244.0.1"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "10.96.0.21")
	t.Setenv("KUBERNETES_SERVICE_PORT", "8080")
	capture(t, rig.Policy{
		Dependencies: []rig.Dependency{{Host: "10.96.0.0/25", Port: 8080}, {Name: "around", Host: "169.0.0.0/8", Port: 8080}},
		Override:     "Open until 2099-01-01T00:00:00Z",
	})
	for address, want := range map[string]int{inRange: 503, outside: 404, linkLocal: 404, apiServer: 404} {
		server := serveAt(t, address)
		server.Start()
		rig.Equal(t, "the status from "+address, get(t, server.Client(), server.URL), want)
	}
}

func TestALocalPortToPort443PassesOnlyTheAppsOwnTLS(t *testing.T) {
	server := serveAt(t, "10.96.0.22:443")
	server.StartTLS()
	for _, protocol := range []string{"protocol: HTTP", "protocol: TCP"} {
		a := rig.Start(t, rig.Policy{Dependencies: []rig.Dependency{{Host: "10.96.0.22", Port: 443, LocalPort: rig.FreePort(t), Rules: []string{protocol}}}})
		rig.Equal(t, "the status over TLS", get(t, server.Client(), "https://"+a.Local.Addr()), http.StatusNotFound)
		rig.Equal(t, "the agent's error for plain HTTP", a.Caller(rig.HTTP1).Get("/").Header.Get("Breakwater-Error"), "bad-request")
	}
}
