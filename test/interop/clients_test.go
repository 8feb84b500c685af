package interop

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/breakwater-dev/breakwater/test/rig"
)

var uploaded = strings.Repeat("x", 2*rig.MiB)

// protectFlaky protects an upstream whose /flaky fails twice and then works.
func protectFlaky(t *testing.T) (*rig.Agent, *rig.Upstream) {
	t.Helper()
	var tries atomic.Int64
	up := rig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/upload":
			rig.Bulk(w, r)
		case tries.Add(1) < 3:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			_, _ = io.WriteString(w, "saved")
		}
	})
	return rig.Protect(t, up.Port), up
}

func TestStockClientsAreProtected(t *testing.T) {
	t.Parallel()
	const url = "URL"
	for _, client := range []struct {
		name string
		args []string
		// proxied calls the dependency's own address, with the settings that
		// Proxy mode gives an app. Otherwise the client calls the localPort.
		proxied bool
	}{
		{"curl", []string{"sh", "testdata/client.sh", url}, false},
		{"curl proxied", []string{"sh", "testdata/client.sh", url}, true},
		{"curl tunnelled", []string{"sh", "testdata/client.sh", url, "--proxytunnel"}, true},
		{"curl HTTP1.0", []string{"sh", "testdata/client.sh", url, "--http1.0"}, false},
		{"curl h2c", []string{"sh", "testdata/client.sh", url, "--http2-prior-knowledge"}, false},
		{"Python", []string{"python3", "testdata/client.py", url}, false},
		{"Python proxied", []string{"python3", "testdata/client.py", url}, true},
		{"Node", []string{"node", "testdata/client.mjs", url}, false},
		{"Node h2c", []string{"node", "testdata/client-h2c.mjs", url}, false},
		{"Java", []string{"java", "testdata/Client.java", url}, false},
		{"Java proxied", []string{"java", "testdata/Client.java", url}, true},
	} {
		t.Run(client.name, func(t *testing.T) {
			t.Parallel()
			a, up := protectFlaky(t)
			cmd := command(t, client.args[0], client.args[1:]...)
			target := a.Local
			if client.proxied {
				target = up.Port
				cmd.Env = append(cmd.Env, "http_proxy="+a.Proxy.URL(""),
					"JAVA_TOOL_OPTIONS=-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort="+a.Proxy.String()+" -Dhttp.nonProxyHosts=")
			}
			cmd.Args[slices.Index(cmd.Args, url)] = target.URL("")

			rig.Equal(t, "output", output(t, cmd), "saved 200 3.\n"+rig.Digest(strings.NewReader(uploaded))+" 200 .")
			a.AwaitMetric(`breakwater_calls_total{outcome="success"}`, 2)
		})
	}
}

func TestGoClientIsProtected(t *testing.T) {
	t.Parallel()
	for name, newCaller := range map[string]func(*rig.Agent, rig.Port) *rig.Caller{
		"HTTP1":   func(a *rig.Agent, _ rig.Port) *rig.Caller { return a.Caller(rig.HTTP1) },
		"h2c":     func(a *rig.Agent, _ rig.Port) *rig.Caller { return a.Caller(rig.H2C) },
		"proxied": (*rig.Agent).ProxyCaller,
	} {
		t.Run(name, func(t *testing.T) {
			a, up := protectFlaky(t)
			c := newCaller(a, up.Port)
			c.Get("/flaky").WantBody("saved").WantHeader("Breakwater-Attempts", "3")
			c.Send("POST", "/upload", uploaded).WantBody(rig.Digest(strings.NewReader(uploaded)))
		})
	}
}

// urllib3#1338: it sleeps for as long as Retry-After says, whatever its timeout.
func TestUrllib3DoesNotSleepOnAnOpenBreaker(t *testing.T) {
	t.Parallel()
	get := func(port rig.Port) string {
		return output(t, command(t, "python3", "testdata/retrying.py", port.URL("/")))
	}
	up := rig.Serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	rig.Equal(t, "status and seconds slept with no agent", get(up.Port), "503 0")

	obliging := rig.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	rig.Equal(t, "status and seconds slept on a server's own Retry-After", get(obliging.Port), "503 3")

	a := rig.Protect(t, up.Port, "circuitBreaker: {consecutiveFailures: 1, openDuration: 1m}")
	a.Caller(rig.HTTP1).Get("/").WantStatus(503)
	printed := get(a.Local)
	body, atOnce := strings.CutPrefix(printed, "503 0 ")
	var problem struct {
		Error      string
		RetryAfter int
	}
	_ = json.Unmarshal([]byte(body), &problem) // an error leaves it empty
	if !atOnce || problem.Error != rig.CircuitOpen.Name || problem.RetryAfter < 1 || problem.RetryAfter > 60 {
		t.Errorf("got %s\nwant a 503 with no sleep, and the rest of the minute in its body", printed)
	}
}
