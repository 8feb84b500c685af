//go:build interop

package injector

import (
	"cmp"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
)

// output runs a real client with only the container's variables.
func output(t *testing.T, env []corev1.EnvVar, program string, args ...string) string {
	t.Helper()
	var problems strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = []string{}
	cmd.Stderr = &problems
	for _, variable := range env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &problems)
	}
	return strings.TrimSpace(string(out))
}

// refusingProxy stands in for the agent, and counts what it is sent.
func refusingProxy(t *testing.T) (*httptest.Server, *atomic.Int64) {
	var requests atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	}))
	t.Cleanup(proxy.Close)
	return proxy, &requests
}

func TestAJVMSendsHTTPSWhereItDidWithNoAgent(t *testing.T) {
	const options = "-Dhttps.proxyHost=corporate.test -Dhttps.proxyPort=3128 -Dhttp.nonProxyHosts=*.internal.test"
	// The program prints each URL's proxy, and connects to nothing.
	args := []string{"testdata/Proxies.java", "https://a.internal.test", "https://outside.test", "http://payments.test"}
	for _, fields := range []string{
		`env: [{name: JAVA_TOOL_OPTIONS, value: "` + options + `"}]`,
		`env: [{name: _JAVA_OPTIONS, value: "` + options + `"}]`,
		`args: ["` + strings.ReplaceAll(options, " ", `", "`) + `"]`,
	} {
		before, after := parse[corev1.Container](fields), proxied(fields)
		if got := output(t, before.Env, "java", slices.Concat(before.Args, args)...); got != "direct corporate.test direct" {
			t.Errorf("%s: with no agent: %s", fields, got)
		}
		if got := output(t, after.Env, "java", slices.Concat(after.Args, args)...); got != "direct corporate.test 127.0.0.1" {
			t.Errorf("%s: with the agent: %s", fields, got)
		}
	}
}

func TestGRPCsCCoreGoesDirect(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := grpc.NewServer()
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	agent, tunnels := refusingProxy(t)

	for _, c := range []struct {
		fields string
		direct bool
	}{
		{"", true},
		{"envFrom: [{configMapRef: {name: settings}}]", true},
		{"env: [{name: grpc_proxy, value: '" + agent.URL + "'}]", false},
	} {
		// The agent and the server are both on loopback here.
		env := proxied(c.fields).Env
		env = append(env, corev1.EnvVar{Name: "http_proxy", Value: agent.URL}, corev1.EnvVar{Name: "no_proxy", Value: "localhost"})
		tunnels.Store(0)
		code := output(t, env, cmp.Or(os.Getenv("GRPCIO_PYTHON"), "python3"), "testdata/call.py", listener.Addr().String())
		// Only the server says UNIMPLEMENTED.
		if (code == "UNIMPLEMENTED") != c.direct || (tunnels.Load() == 0) != c.direct {
			t.Errorf("%q: got %s after %d tunnels", c.fields, code, tunnels.Load())
		}
	}
}

// This checks what docs/injection.md says of Node, which reads the variables from version 24.
func TestNodesFetchGoesDirectWhereASettingAllows(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	agent, tunnels := refusingProxy(t)
	const script = "fetch(process.argv[1]).then(r => console.log(r.status), e => console.log(e.cause))"

	for _, c := range []struct {
		fields, noProxy string
		direct          bool
	}{
		{"", "other.test", false},
		{"", "127.0.0.1", true},
		{`env: [{name: NODE_USE_ENV_PROXY, value: "0"}]`, "other.test", true},
		{"env: [{name: HTTPS_PROXY, value: '" + agent.URL + "'}]", "other.test", true},
	} {
		env := proxied(c.fields).Env
		env = append(env,
			corev1.EnvVar{Name: "http_proxy", Value: agent.URL},
			corev1.EnvVar{Name: "no_proxy", Value: c.noProxy},
			corev1.EnvVar{Name: "NODE_TLS_REJECT_UNAUTHORIZED", Value: "0"})
		tunnels.Store(0)
		status := output(t, env, cmp.Or(os.Getenv("NODE_24"), "node"), "--eval", script, server.URL)
		if (status == "404") != c.direct || (tunnels.Load() == 0) != c.direct {
			t.Errorf("%+v: got %s after %d tunnels", c, status, tunnels.Load())
		}
	}
}
