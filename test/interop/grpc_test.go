package interop

import (
	"context"
	"fmt"
	"io"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/grpclog"
	"google.golang.org/grpc/interop"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// The interop cases report a failure through grpclog's Fatal, which would end
// the process. panickingLogger turns it into a panic that a test recovers.
type panickingLogger struct{ grpclog.LoggerV2 }

type interopFailure string

func (panickingLogger) Fatalln(args ...any) { panic(interopFailure(fmt.Sprint(args...))) }

func init() {
	grpclog.SetLoggerV2(panickingLogger{grpclog.NewLoggerV2(io.Discard, io.Discard, io.Discard)})
}

func serveGRPC(t *testing.T, options ...grpc.ServerOption) rig.Port {
	t.Helper()
	listener, port := rig.Listen(t, 0)
	server := grpc.NewServer(options...)
	testpb.RegisterTestServiceServer(server, interop.NewTestServer())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return port
}

func dialGRPC(t *testing.T, port rig.Port, options ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	options = append(options, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithDisableRetry())
	conn, err := grpc.NewClient("passthrough:///"+port.Addr(), options...)
	rig.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestGRPCInteropCasesPass(t *testing.T) {
	t.Parallel()
	type clientCase func(context.Context, testpb.TestServiceClient, ...grpc.CallOption)
	// Several cases ask for the code Unknown, which counts as a failure.
	const tolerant = "circuitBreaker: {consecutiveFailures: 100, minimumCalls: 100}"
	a := rig.Protect(t, serveGRPC(t))
	conn := dialGRPC(t, a.Local)
	cases := map[string]clientCase{
		"empty_unary":                 interop.DoEmptyUnaryCall,
		"large_unary":                 interop.DoLargeUnaryCall,
		"client_streaming":            interop.DoClientStreaming,
		"server_streaming":            interop.DoServerStreaming,
		"ping_pong":                   interop.DoPingPong,
		"empty_stream":                interop.DoEmptyStream,
		"timeout_on_sleeping_server":  interop.DoTimeoutOnSleepingServer,
		"cancel_after_begin":          interop.DoCancelAfterBegin,
		"cancel_after_first_response": interop.DoCancelAfterFirstResponse,
		"status_code_and_message":     interop.DoStatusCodeAndMessage,
		"special_status_message":      interop.DoSpecialStatusMessage,
		"custom_metadata":             interop.DoCustomMetadata,
		"unimplemented_method": func(ctx context.Context, _ testpb.TestServiceClient, _ ...grpc.CallOption) {
			interop.DoUnimplementedMethod(ctx, conn)
		},
		"unimplemented_service": func(ctx context.Context, _ testpb.TestServiceClient, _ ...grpc.CallOption) {
			interop.DoUnimplementedService(ctx, testpb.NewUnimplementedServiceClient(conn))
		},
	}
	// Once as the default policy leaves gRPC, and once with its replay path on.
	for _, rules := range []string{"routes: []", "routes: [{name: all, match: {pathPrefix: /}, idempotent: true}]"} {
		a.SetRules(tolerant, rules)
		for name, run := range cases {
			t.Run(name, func(t *testing.T) {
				defer func() {
					if failure := recover(); failure != nil {
						t.Errorf("with %s: %v", rules, failure)
					}
				}()
				ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
				defer cancel()
				run(ctx, testpb.NewTestServiceClient(conn))
			})
		}
	}
	a.AwaitMetricAtLeast("breakwater_calls_total", 2*len(cases))
}

func TestGRPCClientUnderstandsTheAgentsAnswers(t *testing.T) {
	t.Parallel()
	a := rig.Protect(t, rig.FreePort(t), "retry: {maxAttempts: 1}",
		"routes: [{name: unary, match: {pathPrefix: /grpc.testing.TestService/UnaryCall}, fallback: {static: {bodyBase64: EgVndWVzdA==}}}]")
	client := testpb.NewTestServiceClient(dialGRPC(t, a.Local))

	_, err := client.EmptyCall(t.Context(), &testpb.Empty{})
	rig.Equal(t, "code", status.Code(err), codes.Unavailable)

	response, err := client.UnaryCall(t.Context(), &testpb.SimpleRequest{})
	rig.Check(t, err)
	rig.Equal(t, "the static answer's username", response.GetUsername(), "guest")
}

func TestGRPCServerThatKeepsRetiringConnectionsCostsNoCall(t *testing.T) {
	t.Parallel()
	port := serveGRPC(t, grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: 50 * time.Millisecond}), grpc.MaxConcurrentStreams(4))
	client := testpb.NewTestServiceClient(dialGRPC(t, rig.Protect(t, port).Local))

	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for end := time.Now().Add(2 * time.Second); time.Now().Before(end); {
				if _, err := client.EmptyCall(t.Context(), &testpb.Empty{}); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

// No built-in timeout applies to gRPC, so only a ping can end this stream. On a shared
// connection the caller's own do not reach the server.
func TestPingsFindAFrozenGRPCServerBehindASharedConnection(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, serveGRPC(t))
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	defer cancel()
	stream, err := testpb.NewTestServiceClient(dialGRPC(t, rig.Protect(t, n.port, "connections: Shared").Local)).FullDuplexCall(ctx)
	rig.Check(t, err)
	rig.Check(t, stream.Send(&testpb.StreamingOutputCallRequest{ResponseParameters: []*testpb.ResponseParameters{{Size: 1}}}))
	_, err = stream.Recv()
	rig.Check(t, err)

	n.poison(responses, "timeout", `{"timeout": 0}`)
	_, err = stream.Recv()
	rig.Equal(t, fmt.Sprint("the code of ", err), status.Code(err), codes.Unavailable)
}
