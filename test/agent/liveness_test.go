package agent_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// These tests hold that an HTTP/2 caller sees whether the server is there, and not whether the agent is.

// staticEmpty answers [failingMethod] with a message that has only an unknown field.
var staticEmpty = fmt.Sprintf("routes: [{name: empty, match: {pathPrefix: %s}, fallback: {static: {bodyBase64: %s}}}]",
	failingMethod, base64.StdEncoding.EncodeToString([]byte("\x08\x2a")))

// envoy#2086
func TestGRPCKeepaliveFindsAFrozenServer(t *testing.T) {
	t.Parallel()
	rig.EachWay(t, func(t *testing.T, way rig.Way) {
		network := newLink(t, serveGRPC(t, 0).Port, 0)
		// grpc-go allows no shorter Time. The agent's own keepalive would take 35 s.
		c := dialGRPC(t, way(network.Port), grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: time.Second}))
		w := c.watch(25 * time.Second)
		network.freeze()
		_, err := w.Recv()
		if status.Code(err) != codes.Unavailable {
			t.Errorf("the stream ended with %v, want Unavailable", err)
		}
	})
}

func TestPingIsAnsweredWhenTheServerHasAnsweredOne(t *testing.T) {
	t.Parallel()
	rig.EachWay(t, func(t *testing.T, way rig.Way) {
		caller, server := connectRecorders(t, way)
		server.look(func(seen *record) { seen.holdsPings = true })
		ping := [8]byte([]byte("anybody?"))
		rig.Check(t, caller.write(func(f *http2.Framer) error { return f.WritePing(false, ping) }))
		server.await("a PING", func(seen *record) bool { return len(seen.heldPings) > 0 })
		time.Sleep(300 * ms)
		caller.look(func(seen *record) { rig.Equal(t, "answers before the server's", len(seen.pingAcks), 0) })

		var held [][8]byte
		server.look(func(seen *record) {
			seen.holdsPings = false
			held = seen.heldPings
		})
		for _, data := range held {
			rig.Check(t, server.write(func(f *http2.Framer) error { return f.WritePing(true, data) }))
		}
		caller.await("the answer to its PING", func(seen *record) bool { return slices.Equal(seen.pingAcks, [][8]byte{ping}) })
	})
}

// grpc-go pings when data arrives, to size its windows. Its server hangs up at the third ping
// that follows no data of its own, so data that waited in the agent must not cause one.
func TestSlowGRPCReaderIsNotCutOffForItsPings(t *testing.T) {
	t.Parallel()
	rig.EachWay(t, func(t *testing.T, way rig.Way) {
		w := dialGRPC(t, way(serveGRPC(t, 0).Port)).watch(3 * rig.Patience)
		for _, size := range []int{rig.KiB, 16 * rig.KiB, 100 * rig.KiB} {
			const messages = 100
			w.ask(messages, size)
			for range messages {
				time.Sleep(5 * ms)
				w.wantMessage()
			}
		}
		w.wantAlive()
	})
}

func TestFallbacksAnswersDoNotGetAGRPCCallerCutOffForItsPings(t *testing.T) {
	t.Parallel()
	rig.EachMode(t, func(t *testing.T, mode rig.Mode) {
		port, _ := mode.Reach(t, serveGRPC(t, 0).Port, hairTrigger, staticEmpty)
		c := dialGRPC(t, port)
		w := c.watch(3 * rig.Patience)
		for range 30 { // the open breaker keeps all but the first from the server
			rig.Equal(t, "the fallback answered", c.fail() == nil, mode == rig.Enforce)
			time.Sleep(10 * ms)
		}
		w.wantAlive()
	})
}

// linkerd2#6525
func TestWaitForReadyWaitsForAServerThatStartsLate(t *testing.T) {
	t.Parallel()
	rig.EachWay(t, func(t *testing.T, way rig.Way) {
		port := rig.FreePort(t)
		c := dialGRPC(t, way(port))
		result := make(chan error, 1)
		go func() {
			_, err := c.fetch(0, grpc.WaitForReady(true))
			result <- err
		}()
		select {
		case err := <-result:
			t.Fatalf("before the server started, the call ended with %v", err)
		case <-time.After(2 * time.Second):
		}
		serveGRPC(t, port)
		rig.Check(t, rig.Receive(t, "the call to end", result))
	})
}

// A gRPC channel is ready once it has the server's SETTINGS.
func TestCallerGetsNoSettingsUntilTheServerHasSentItsOwn(t *testing.T) {
	t.Parallel()
	rig.EachWay(t, func(t *testing.T, way rig.Way) {
		up := listen(t)
		caller := dialRecorder(t, way(up.Port)).listen()
		server := up.accept()
		time.Sleep(300 * ms)
		caller.look(func(seen *record) { rig.Equal(t, "settings came before the server's", seen.settings != nil, false) })

		server.want(http2.ClientPreface)
		newRecorder(server).listen()
		caller.await("settings", func(seen *record) bool { return seen.settings != nil })
	})
}

func TestOnlyAFallbackInForceMakesAChannelReadyWithNoServer(t *testing.T) {
	t.Parallel()
	rig.EachMode(t, func(t *testing.T, mode rig.Mode) {
		upstream := rig.FreePort(t)
		port, _ := mode.Reach(t, upstream, staticEmpty)
		c := dialGRPC(t, port)
		c.conn.Connect()
		want := connectivity.TransientFailure
		if mode == rig.Enforce {
			want = connectivity.Ready
		}
		rig.Eventually(t, func() error {
			state := c.conn.GetState()
			if state != want {
				return fmt.Errorf("the channel is %s, want %s", state, want)
			}
			return nil
		})
		rig.Equal(t, "the fallback answered", c.fail() == nil, mode == rig.Enforce)

		serveGRPC(t, upstream)
		rig.Eventually(t, func() error {
			_, err := c.fetch(0)
			return err
		})
	})
}
