package interop

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// These tests play grpc-go the faults in which a textbook breaker or bulkhead does harm,
// with no agent and with one.

// watchServer has a watch (StreamingOutputCall), a method that always works (EmptyCall),
// and one that the test supplies (UnaryCall).
type watchServer struct {
	testpb.UnimplementedTestServiceServer
	unary func(context.Context) error

	server *grpc.Server
	port   rig.Port
	// watches counts those that are open.
	watches atomic.Int64
}

// serve listens on port, or on a free one if that is zero.
func (s *watchServer) serve(t *testing.T, port rig.Port, options ...grpc.ServerOption) *watchServer {
	t.Helper()
	listener, port := rig.Listen(t, port)
	s.server, s.port = grpc.NewServer(options...), port
	testpb.RegisterTestServiceServer(s.server, s)
	go func() { _ = s.server.Serve(listener) }()
	t.Cleanup(s.server.Stop)
	return s
}

func (*watchServer) EmptyCall(context.Context, *testpb.Empty) (*testpb.Empty, error) {
	return &testpb.Empty{}, nil
}

func (s *watchServer) UnaryCall(ctx context.Context, _ *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	return &testpb.SimpleResponse{}, s.unary(ctx)
}

// StreamingOutputCall sends the messages that were asked for, and then stays quiet.
func (s *watchServer) StreamingOutputCall(request *testpb.StreamingOutputCallRequest, stream testpb.TestService_StreamingOutputCallServer) error {
	s.watches.Add(1)
	defer s.watches.Add(-1)
	for range request.GetResponseParameters() {
		if err := stream.Send(&testpb.StreamingOutputCallResponse{}); err != nil {
			return err
		}
	}
	<-stream.Context().Done()
	return stream.Context().Err()
}

func (s *watchServer) awaitWatches(t *testing.T, want int) {
	t.Helper()
	rig.Eventually(t, func() error {
		if got := s.watches.Load(); got != int64(want) {
			return fmt.Errorf("the server has %d watches, want %d", got, want)
		}
		return nil
	})
}

// watchClient is a client that connects again at once, as the agent does.
type watchClient struct {
	testpb.TestServiceClient
	t *testing.T
}

func dialWatchServer(t *testing.T, port rig.Port) watchClient {
	t.Helper()
	const pause = 50 * time.Millisecond
	prompt := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: pause, MaxDelay: pause, Multiplier: 1}, MinConnectTimeout: rig.Patience}
	return watchClient{testpb.NewTestServiceClient(dialGRPC(t, port, grpc.WithConnectParams(prompt))), t}
}

// watch returns the error that ends a watch which begins with that many messages.
func (c watchClient) watch(ctx context.Context, messages int) error {
	request := &testpb.StreamingOutputCallRequest{}
	for range messages {
		request.ResponseParameters = append(request.ResponseParameters, &testpb.ResponseParameters{})
	}
	stream, err := c.StreamingOutputCall(ctx, request)
	for err == nil {
		_, err = stream.Recv()
	}
	return err
}

// keepWatching runs watches until the test ends. Each starts again when it breaks.
func (c watchClient) keepWatching(watches, messages int) {
	var watchers sync.WaitGroup
	for range watches {
		watchers.Go(func() {
			for rig.Sleep(c.t.Context(), 20*time.Millisecond) {
				_ = c.watch(c.t.Context(), messages)
			}
		})
	}
	c.t.Cleanup(watchers.Wait)
}

func (c watchClient) wantEmptyCallsToWork() {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), rig.Patience)
	defer cancel()
	for range 10 {
		_, err := c.EmptyCall(ctx, &testpb.Empty{})
		rig.Check(c.t, err)
	}
}

// eachWatch runs test for watches that stay quiet and for those that have a first message,
// direct and through an agent.
func eachWatch(t *testing.T, test func(t *testing.T, messages int, way rig.Way)) {
	t.Parallel()
	for name, messages := range map[string]int{"quiet": 0, "with a first message": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.EachWay(t, func(t *testing.T, way rig.Way) { test(t, messages, way) })
		})
	}
}

func TestGRPCServerThatRestartsUnderWatchesIsUsedWithinASecond(t *testing.T) {
	eachWatch(t, func(t *testing.T, messages int, way rig.Way) {
		for _, strategy := range []string{"Adaptive", "Classic"} {
			// With time to be refused, the watches open the breaker.
			for _, down := range []time.Duration{0, time.Second} {
				t.Run(fmt.Sprint(strategy, " down for ", down), func(t *testing.T) {
					const watches = 50
					first := new(watchServer).serve(t, 0)
					c := dialWatchServer(t, way(first.port, "circuitBreaker: {strategy: "+strategy+"}"))
					c.wantEmptyCallsToWork()
					c.keepWatching(watches, messages)
					first.awaitWatches(t, watches)

					first.server.Stop()
					time.Sleep(down)
					second := new(watchServer).serve(t, first.port)
					// In steps, so that a machine that stalls does not use the time up.
					for range 18 {
						time.Sleep(50 * time.Millisecond)
					}
					c.wantEmptyCallsToWork()
					second.awaitWatches(t, watches)
				})
			}
		}
	})
}

func TestWatchesThatReachTheirOwnDeadlineCutNothingOff(t *testing.T) {
	eachWatch(t, func(t *testing.T, messages int, way rig.Way) {
		s := new(watchServer).serve(t, 0)
		c := dialWatchServer(t, way(s.port))
		for _, watches := range []int{5, 50, 50} {
			var watchers sync.WaitGroup
			for range watches {
				watchers.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), time.Second)
					defer cancel()
					if err := c.watch(ctx, messages); status.Code(err) != codes.DeadlineExceeded {
						t.Errorf("a watch ended with %v", err)
					}
				})
			}
			watchers.Wait()
			c.wantEmptyCallsToWork()
		}
	})
}

func TestHandlersPlainErrorsSpareTheOtherMethods(t *testing.T) {
	t.Parallel()
	rig.EachWay(t, func(t *testing.T, way rig.Way) {
		s := &watchServer{unary: func(context.Context) error { return errors.New("no such order") }}
		c := dialWatchServer(t, way(s.serve(t, 0).port))
		for range 5 {
			_, err := c.UnaryCall(t.Context(), &testpb.SimpleRequest{})
			rig.Equal(t, "code", status.Code(err), codes.Unknown)
		}
		c.wantEmptyCallsToWork()

		for range 50 { // enough to open its own breaker
			_, _ = c.UnaryCall(t.Context(), &testpb.SimpleRequest{})
		}
		c.wantEmptyCallsToWork()
	})
}

func TestManyWatchesLeaveRoomForAUnaryCall(t *testing.T) {
	eachWatch(t, func(t *testing.T, messages int, way rig.Way) {
		const watches = 1100
		s := new(watchServer).serve(t, 0)
		c := dialWatchServer(t, way(s.port))
		c.keepWatching(watches, messages)
		s.awaitWatches(t, watches)
		c.wantEmptyCallsToWork()
	})
}

func TestCallsBeyondAServersStreamLimitAllSucceed(t *testing.T) {
	t.Parallel()
	rig.EachWay(t, func(t *testing.T, way rig.Way) {
		const calls = 2000
		release := make(chan struct{})
		s := &watchServer{unary: func(context.Context) error { <-release; return nil }}
		c := dialWatchServer(t, way(s.serve(t, 0, grpc.MaxConcurrentStreams(100)).port))
		ctx, cancel := context.WithTimeout(t.Context(), 3*rig.Patience)
		defer cancel()

		results := make(chan error, calls)
		for range calls {
			go func() {
				_, err := c.UnaryCall(ctx, &testpb.SimpleRequest{})
				results <- err
			}()
		}
		time.Sleep(2 * time.Second) // for them all to be under way at once
		close(release)
		for range calls {
			rig.Check(t, <-results)
		}
	})
}

func TestLongPushbackIsObeyedOnlyWhereTheCallersDeadlineHasRoom(t *testing.T) {
	t.Parallel()
	for deadline, want := range map[time.Duration]codes.Code{0: codes.Unavailable, 4 * time.Second: codes.Unavailable, time.Minute: codes.OK} {
		t.Run(fmt.Sprint("deadline ", deadline), func(t *testing.T) {
			t.Parallel()
			var attempts atomic.Int64
			s := &watchServer{unary: func(ctx context.Context) error {
				if attempts.Add(1) > 1 {
					return nil
				}
				_ = grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", "5000"))
				return status.Error(codes.Unavailable, "slow down")
			}}
			a := rig.Protect(t, s.serve(t, 0).port, "routes: [{name: all, match: {pathPrefix: /}, idempotent: true}]")
			ctx := t.Context()
			if deadline != 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, deadline)
				defer cancel()
			}

			began := time.Now()
			_, err := dialWatchServer(t, a.Local).UnaryCall(ctx, &testpb.SimpleRequest{})
			rig.Equal(t, fmt.Sprint("the code of ", err), status.Code(err), want)
			rig.Equal(t, "whether the call waited 5 s", time.Since(began) >= 5*time.Second, want == codes.OK)
		})
	}
}
