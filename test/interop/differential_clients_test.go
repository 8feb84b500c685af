//go:build linux

package interop

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/resolver/dns"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// order tells a client which call to make.
type order struct {
	method       string
	target       string // path and query
	upload       int    // the length of the request's body
	timeout      time.Duration
	waitForReady bool // gRPC only
}

// realClient is an app with one client library. It makes one call at a time.
type realClient struct {
	name string
	kind clientKind
	// call returns the status, a space and the body, or "error" and what went wrong.
	call func(order) string
	// disconnect makes the next call use a new connection.
	disconnect func()
}

type clientKind int

const (
	keptHTTP1    clientKind = iota
	oneShotHTTP1            // has a new connection for each call
	plainH2C
	pingingH2C // gives up a connection whose server answers no PING
	plainGRPC
)

// startClients starts every client. The addresses are a host and a port.
func startClients(t *testing.T, httpAddress, grpcAddress string) []*realClient {
	t.Helper()
	base := "http://" + httpAddress
	h2c := &http.Transport{Protocols: new(http.Protocols), HTTP2: &http.HTTP2Config{SendPingTimeout: time.Second, PingTimeout: 3 * time.Second}}
	h2c.Protocols.SetUnencryptedHTTP2(true)
	clients := []*realClient{
		goClient("Go HTTP/1.1", keptHTTP1, base, new(http.Transport)),
		goClient("Go h2c", pingingH2C, base, h2c),
		goGRPCClient(t, grpcAddress),
		curlClient(t, base),
		scriptedClient("Python urllib3", keptHTTP1, base, converse(t, "python3", podScripts+"client.py", "urllib3")),
		scriptedClient("Python http.client", keptHTTP1, base, converse(t, "python3", podScripts+"client.py", "http.client")),
		scriptedClient("Node http", keptHTTP1, base, converse(t, "node", podScripts+"client.mjs", "http")),
		scriptedClient("Node http2", plainH2C, base, converse(t, "node", podScripts+"client.mjs", "http2")),
		// With its DNS cache, whether Java finds a moved name would depend on the clock.
		scriptedClient("Java", keptHTTP1, base, converse(t, "java", "-Dsun.net.inetaddr.ttl=0",
			"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", podScripts+"Client.java")),
	}
	for _, client := range clients {
		client.disconnect() // returns once the program has started
		t.Cleanup(client.disconnect)
	}
	return clients
}

func goClient(name string, kind clientKind, base string, transport *http.Transport) *realClient {
	call := func(o order) (string, error) {
		ctx, cancel := context.WithTimeout(context.Background(), o.timeout)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, o.method, base+o.target, strings.NewReader(strings.Repeat("x", o.upload)))
		if err != nil {
			return "", err
		}
		response, err := transport.RoundTrip(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return fmt.Sprintf("%d %s", response.StatusCode, body), err
	}
	return &realClient{name, kind, wordErrors(call), transport.CloseIdleConnections}
}

func goGRPCClient(t *testing.T, address string) *realClient {
	// By default a channel waits 1 s or more to dial again, and 30 s to resolve again.
	// Whether a call succeeds would then depend on the clock.
	dns.SetMinResolutionInterval(0)
	redial := grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1, MaxDelay: 50 * time.Millisecond},
		MinConnectTimeout: rig.Patience,
	}
	var channel *grpc.ClientConn
	disconnect := func() {
		if channel != nil {
			_ = channel.Close()
		}
		var err error
		channel, err = grpc.NewClient("dns:///"+address, grpc.WithConnectParams(redial), grpc.WithNoProxy(),
			grpc.WithDisableServiceConfig(), grpc.WithTransportCredentials(insecure.NewCredentials()))
		rig.Check(t, err)
	}
	call := func(o order) (string, error) {
		ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(context.Background(), "target", o.target), o.timeout)
		defer cancel()
		request := &testpb.SimpleRequest{Payload: &testpb.Payload{Body: make([]byte, o.upload)}}
		response, err := testpb.NewTestServiceClient(channel).UnaryCall(ctx, request, grpc.WaitForReady(o.waitForReady))
		return "200 " + string(response.GetPayload().GetBody()), err
	}
	return &realClient{"Go gRPC", plainGRPC, wordErrors(call), disconnect}
}

func curlClient(t *testing.T, base string) *realClient {
	env := command(t, "curl").Env
	call := func(o order) (string, error) {
		cmd := exec.Command("curl", "--disable", "--silent", "--show-error", "--write-out", "%{http_code}",
			"--max-time", fmt.Sprint(o.timeout.Seconds()), base+o.target)
		if o.method == http.MethodPost {
			cmd.Args = append(cmd.Args, "--data-binary", "@-")
			cmd.Stdin = strings.NewReader(strings.Repeat("x", o.upload))
		}
		cmd.Env = env
		out, err := cmd.CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("%w: %s", err, out)
		}
		bodyEnd := len(out) - len("200")
		return fmt.Sprintf("%s %s", out[bodyEnd:], out[:bodyEnd]), nil
	}
	return &realClient{"curl", oneShotHTTP1, wordErrors(call), func() {}}
}

func wordErrors(call func(order) (string, error)) func(order) string {
	return func(o order) string {
		answer, err := call(o)
		if err != nil {
			return "error " + err.Error()
		}
		return answer
	}
}

// scriptedClient is a program that takes lines: "disconnect", or a method, a URL, the
// upload's length and a timeout in milliseconds.
func scriptedClient(name string, kind clientKind, base string, ask func(string) string) *realClient {
	call := func(o order) string {
		return ask(fmt.Sprintf("%s %s%s %d %d", o.method, base, o.target, o.upload, o.timeout.Milliseconds()))
	}
	return &realClient{name, kind, call, func() { ask("disconnect") }}
}
