package agent_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// grpcServer is a grpc-go server with default settings.
type grpcServer struct {
	testpb.UnimplementedTestServiceServer
	*grpc.Server
	Port rig.Port
}

// serveGRPC runs a server on port, or on any if that is zero.
func serveGRPC(t testing.TB, port rig.Port) *grpcServer {
	t.Helper()
	listener, port := rig.Listen(t, port)
	s := &grpcServer{Server: grpc.NewServer(), Port: port}
	testpb.RegisterTestServiceServer(s.Server, s)
	go func() { _ = s.Serve(listener) }()
	t.Cleanup(s.Stop)
	return s
}

const failingMethod = testpb.TestService_EmptyCall_FullMethodName

// EmptyCall always fails.
func (*grpcServer) EmptyCall(context.Context, *testpb.Empty) (*testpb.Empty, error) {
	return nil, status.Error(codes.Unavailable, "out of order")
}

// UnaryCall answers with the server's port and as many bytes as were asked for.
func (s *grpcServer) UnaryCall(_ context.Context, r *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	return &testpb.SimpleResponse{ServerId: s.Port.String(), Payload: &testpb.Payload{Body: make([]byte, r.GetResponseSize())}}, nil
}

// FullDuplexCall sends the messages that each request asks for, and is silent in between.
func (*grpcServer) FullDuplexCall(stream testpb.TestService_FullDuplexCallServer) error {
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		for _, response := range request.GetResponseParameters() {
			err = stream.Send(&testpb.StreamingOutputCallResponse{Payload: &testpb.Payload{Body: make([]byte, response.GetSize())}})
			if err != nil {
				return err
			}
		}
	}
}

// hostname stands for a name in DNS: a client looks its port up for each new connection.
type hostname struct{ port atomic.Int64 }

func newHostname(port rig.Port) *hostname {
	name := new(hostname)
	name.moveTo(port)
	return name
}

func (h *hostname) moveTo(port rig.Port) { h.port.Store(int64(port)) }

func (h *hostname) dial(ctx context.Context, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", rig.Port(h.port.Load()).Addr())
}

// channel is a grpc-go client that reconnects sooner than the default of 1 s.
type channel struct {
	testpb.TestServiceClient
	conn *grpc.ClientConn
	t    testing.TB
}

func dialGRPC(t testing.TB, port rig.Port, options ...grpc.DialOption) *channel {
	t.Helper()
	conn, err := grpc.NewClient("passthrough:///"+port.Addr(), append(options,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64*rig.MiB)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * ms, Multiplier: 1, MaxDelay: 50 * ms},
			MinConnectTimeout: rig.Patience,
		}))...)
	rig.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return &channel{TestServiceClient: testpb.NewTestServiceClient(conn), conn: conn, t: t}
}

// within returns a context for one call.
func (c *channel) within(limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(c.t.Context(), limit)
	c.t.Cleanup(cancel)
	return ctx
}

// fetch makes a unary call for size bytes, and returns the port of the server that answered.
func (c *channel) fetch(size int, options ...grpc.CallOption) (server string, err error) {
	answer, err := c.UnaryCall(c.within(rig.Patience), &testpb.SimpleRequest{ResponseSize: int32(size)}, options...)
	return answer.GetServerId(), err
}

// fail calls [failingMethod].
func (c *channel) fail() error {
	_, err := c.EmptyCall(c.within(rig.Patience), &testpb.Empty{})
	return err
}

// watch is a stream that is open both ways.
type watch struct {
	testpb.TestService_FullDuplexCallClient
	t testing.TB
}

// watch returns a stream that has had its first message.
func (c *channel) watch(limit time.Duration) watch {
	c.t.Helper()
	stream, err := c.FullDuplexCall(c.within(limit))
	rig.Check(c.t, err)
	w := watch{stream, c.t}
	w.wantAlive()
	return w
}

// ask has the server send count messages of size bytes.
func (w watch) ask(count, size int) {
	request := new(testpb.StreamingOutputCallRequest)
	for range count {
		request.ResponseParameters = append(request.ResponseParameters, &testpb.ResponseParameters{Size: int32(size)})
	}
	_ = w.Send(request) // Recv gives the stream's error
}

func (w watch) wantMessage() {
	w.t.Helper()
	_, err := w.Recv()
	rig.Check(w.t, err)
}

func (w watch) wantAlive() {
	w.t.Helper()
	w.ask(1, 1)
	w.wantMessage()
}
