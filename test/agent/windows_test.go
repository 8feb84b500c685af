package agent_test

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// These tests hold that each side of an HTTP/2 connection gets the other's limits.

// mostSlowdown is how many times as long as a direct transfer one through the agent may take.
const mostSlowdown = 1.2

var (
	grpcRequestFields = []string{
		":method: POST", ":scheme: http", ":authority: payments", ":path: " + grpcMethod, "content-type: application/grpc", "te: trailers",
	}
	grpcResponseFields = []string{":status: 200", "content-type: application/grpc"}
)

func TestServersStreamLimitReachesTheCaller(t *testing.T) {
	t.Parallel()
	rig.EachWay(t, func(t *testing.T, way rig.Way) {
		limitOf := func(streams uint32) http2.Setting {
			return http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: streams}
		}
		caller, server := connectRecorders(t, way, limitOf(7))
		awaitLimit := func(streams uint32) {
			t.Helper()
			caller.await(fmt.Sprint("a limit of ", streams), func(seen *record) bool { return seen.settings[http2.SettingMaxConcurrentStreams] == streams })
		}
		awaitLimit(7)
		for _, streams := range []uint32{3, 250} {
			server.sendSettings(limitOf(streams))
			awaitLimit(streams)
		}
	})
}

// A transfer takes one round trip for each window of it. So in each round the server must
// be allowed nearly the caller's whole window before it sends a byte.
func TestLargeAnswerTakesNoMoreRoundTripsThanTheCallersWindowNeeds(t *testing.T) {
	t.Parallel()
	const window = 4 * rig.MiB
	for name, test := range map[string]struct {
		size, silentStreams int
		settings            []http2.Setting
		// open raises the window of a call that has begun.
		open func(caller *recorder, call *stream)
	}{
		"1 MB":                            {size: rig.MiB, settings: []http2.Setting{streamWindow(window)}},
		"20 MB beside ten silent streams": {size: 20 * rig.MiB, silentStreams: 10, settings: []http2.Setting{streamWindow(window)}},
		"a window that SETTINGS raise":    {size: 2 * window, open: func(c *recorder, _ *stream) { c.sendSettings(streamWindow(window)) }},
		"a window that an update raises":  {size: 2 * window, open: func(c *recorder, s *stream) { c.grant(s.id, window-initialWindow) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.EachWay(t, func(t *testing.T, way rig.Way) {
				up := listen(t)
				caller := dialRecorder(t, way(up.Port), test.settings...).listen()
				caller.grant(0, window) // with room to spare for the silent streams' first messages
				var call, answer *stream
				for i := range test.silentStreams + 1 {
					call = caller.stream(uint32(1+2*i)).sendHead(more, grpcRequestFields...).sendData(last, message("request"))
				}
				server := acceptRecorder(up).listen()
				// The agent may open its streams in another order, so the first message's size tells them apart.
				answers := map[int]*stream{}
				for i := range test.silentStreams + 1 {
					first := message(string(make([]byte, i)))
					answers[len(first)] = server.next().sendHead(more, grpcResponseFields...)
					server.spend(answers[len(first)], first)
				}
				received := 0
				caller.await("a first message", func(seen *record) bool {
					received = seen.received[call.id]
					answer = answers[received]
					return answer != nil
				})
				if test.open != nil {
					test.open(caller, call)
				}

				for left := test.size; left > 0; {
					sent := server.fill(answer, min(left, int(math.Ceil(window/mostSlowdown))), left)
					left -= sent
					received += sent
					caller.awaitBytes(call, received)
					caller.grant(0, sent)
					caller.grant(call.id, sent)
				}
			})
		})
	}
}

func TestUploadFillsTheServersWindowInOneRoundTrip(t *testing.T) {
	t.Parallel()
	rig.EachWay(t, func(t *testing.T, way rig.Way) {
		const window = 4 * rig.MiB
		caller, server := connectRecorders(t, way, streamWindow(window))
		server.grant(0, window-initialWindow)
		call := caller.stream(3).sendHead(more, grpcRequestFields...)
		for left := window; left > 0; {
			left -= caller.fill(call, 1, left)
		}
		server.awaitBytes(server.next(), window)
	})
}

// flood is an endless body that counts what has been taken from it.
type flood struct{ taken atomic.Int64 }

func (f *flood) Read(p []byte) (int, error) {
	clear(p)
	f.taken.Add(int64(len(p)))
	return len(p), nil
}

// wantStall wants the flood to begin, and to stop once the sockets' buffers are full.
func (f *flood) wantStall(t *testing.T) {
	t.Helper()
	const mostBuffered = 64 * rig.MiB
	var before int64
	rig.Eventually(t, func() error {
		time.Sleep(500 * ms)
		taken := f.taken.Load()
		if taken > mostBuffered {
			t.Fatalf("%d MiB were sent to a peer that reads nothing", taken/rig.MiB)
		}
		if taken == 0 || taken != before {
			before = taken
			return fmt.Errorf("the flood has not stalled, after %d bytes", taken)
		}
		return nil
	})
}

// wantFlatMemory runs work against the upstream, and bounds the growth of the agent's memory if there is one.
func wantFlatMemory(t *testing.T, mode rig.Mode, upstream rig.Port, work func(rig.Port)) {
	t.Helper()
	if mode == rig.Direct {
		work(upstream)
		return
	}
	a := rig.StartAsShipped(t, mode.Apply(rig.PolicyFor(t, upstream)))
	// Each stream may hold a first window and a copy for a retry, and all of them 4 MiB more.
	// The garbage collector doubles that.
	const held = floodedStreams*128*rig.KiB + 4*rig.MiB
	a.WantMemoryWithin(2*held+4*rig.MiB, func() { work(a.Local) })
}

const floodedStreams = 50

func TestFrozenCallerWithLargeWindowsStallsTheServer(t *testing.T) {
	t.Parallel()
	rig.EachMode(t, func(t *testing.T, mode rig.Mode) {
		body := new(flood)
		up := rig.Serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, body) })
		wantFlatMemory(t, mode, up.Port, func(port rig.Port) {
			caller := dialRecorder(t, port, streamWindow(largestWindow))
			defer caller.close()
			caller.grant(0, largestWindow-initialWindow)
			for i := range floodedStreams {
				caller.stream(uint32(1+2*i)).sendHead(last, getFields...)
			}
			body.wantStall(t)

			stalledAt := body.taken.Load()
			caller.listen()
			rig.Eventually(t, func() error {
				if body.taken.Load() < stalledAt+8*rig.MiB {
					return fmt.Errorf("the answers did not go on from %d bytes when the caller did", stalledAt)
				}
				return nil
			})
		})
	})
}

func TestFrozenServerWithLargeWindowsStallsTheCaller(t *testing.T) {
	t.Parallel()
	rig.EachMode(t, func(t *testing.T, mode rig.Mode) {
		body, up := new(flood), listen(t)
		wantFlatMemory(t, mode, up.Port, func(port rig.Port) {
			c := rig.NewCaller(t, port, rig.H2C)
			c.Transport.MaxConnsPerHost = 1
			for range floodedStreams {
				c.Begin(c.Request("POST", "/", body))
			}
			server := acceptRecorder(up, streamWindow(largestWindow))
			defer server.close()
			server.grant(0, largestWindow-initialWindow)
			body.wantStall(t)
		})
	})
}

// BenchmarkLargeGRPCAnswer times grpc-go's unary calls at a round trip of 30 ms, direct and
// through the agent in turn. It reports the medians, on channels that have sized their windows.
func BenchmarkLargeGRPCAnswer(b *testing.B) {
	for _, test := range []struct{ size, silentStreams int }{{1_000_000, 0}, {20_000_000, 10}} {
		for _, mode := range []rig.Mode{rig.Enforce, rig.Observe} {
			b.Run(fmt.Sprintf("%dMB/%s", test.size/1_000_000, mode), func(b *testing.B) {
				network := newLink(b, serveGRPC(b, 0).Port, 30*ms)
				port, _ := mode.Reach(b, network.Port)
				direct, proxied := timeFetches(b, network.Port, test.size, test.silentStreams), timeFetches(b, port, test.size, test.silentStreams)
				var directTimes, proxiedTimes []float64
				for b.Loop() {
					directTimes = append(directTimes, direct())
					proxiedTimes = append(proxiedTimes, proxied())
				}
				ratio := median(proxiedTimes) / median(directTimes)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(directTimes), "ms-direct")
				b.ReportMetric(median(proxiedTimes), "ms-agent")
				b.ReportMetric(ratio, "x-direct")
				if ratio > mostSlowdown {
					b.Errorf("a call takes %.0f ms through the agent and %.0f ms direct", median(proxiedTimes), median(directTimes))
				}
			})
		}
	}
}

// timeFetches warms a channel up, and returns what makes one call and gives its milliseconds.
func timeFetches(b *testing.B, port rig.Port, size, silentStreams int) func() float64 {
	c := dialGRPC(b, port)
	for range silentStreams {
		c.watch(10 * time.Minute)
	}
	fetch := func() float64 {
		begun := time.Now()
		_, err := c.fetch(size)
		rig.Check(b, err)
		return float64(time.Since(begun)) / float64(ms)
	}
	for range 5 {
		fetch()
	}
	return fetch
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
