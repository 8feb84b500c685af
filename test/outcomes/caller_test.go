package outcomes_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/breakwater-dev/breakwater/pkg/resilience"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// call is what a caller does. The zero value is a read that waits for ever.
type call struct {
	// write makes it a POST, or a gRPC method that is not idempotent.
	write bool
	// stream makes it a streaming call, if it is gRPC.
	stream bool
	body   body
	// giveUp is how long after its request has reached the server the caller cancels it.
	giveUp   time.Duration
	deadline time.Duration
}

// body is that of a write.
type body int

const (
	small body = iota
	large
	// stalls stops halfway.
	stalls
	// expectsContinue is held back until the server asks for it.
	expectsContinue
)

const (
	largeSize = 2 * rig.MiB

	// reads is the gRPC service, or the path, of the calls that are idempotent.
	reads = "/test.Reads"

	// messageFollows is a header by which the server tells a gRPC caller to wait for one.
	messageFollows = "message-follows"
)

func (c call) path() string {
	service, method := reads, "/Unary"
	if c.write {
		service = "/test.Writes"
	}
	if c.stream {
		method = "/Stream"
	}
	return service + method
}

// client makes calls on connections of its own. It calls begun when it has the
// beginning of a streamed answer.
type client func(ctx context.Context, c call, begun func()) ending

// endingOf returns the cause that the library names, or else that of the caller's
// context, or else that of a broken answer.
func endingOf(ctx context.Context, err error) ending {
	if named, ok := errors.AsType[*resilience.Error](err); ok {
		return failed(named.Cause)
	}
	if ctx.Err() != nil {
		return failed(resilience.Cancelled)
	}
	return failed(brokenOff)
}

// brokenOff is the cause of an error that names none.
const brokenOff resilience.Cause = "broken off" //nolint:errname // As the other causes.

func newTransport(t *testing.T, protocol rig.Protocol) *http.Transport {
	transport := rig.NewCaller(t, 0, protocol).Transport
	transport.ExpectContinueTimeout = time.Hour
	return transport
}

func newRequest(ctx context.Context, port rig.Port, c call) *http.Request {
	method, content := http.MethodGet, io.Reader(nil)
	if c.write {
		method, content = http.MethodPost, strings.NewReader("order")
	}
	switch c.body {
	case large:
		content = rig.Payload(largeSize)
	case stalls:
		reader, writer := io.Pipe()
		go func() { _, _ = io.WriteString(writer, "half") }()
		// Without the library, net/http would wait for the read even after ctx has ended.
		context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
		content = reader
	case small, expectsContinue:
	}
	request, _ := http.NewRequestWithContext(ctx, method, port.URL(c.path()), content)
	if c.body == expectsContinue {
		request.Header.Set("Expect", "100-continue")
	}
	return request
}

func httpClient(transport http.RoundTripper, port rig.Port) client {
	return func(ctx context.Context, c call, begun func()) ending {
		response, err := transport.RoundTrip(newRequest(ctx, port, c))
		if err != nil {
			return endingOf(ctx, err)
		}
		defer response.Body.Close()
		if response.ContentLength < 0 {
			begun()
		}
		if _, err := io.Copy(io.Discard, response.Body); err != nil {
			return endingOf(ctx, err)
		}
		if cause := response.Header.Get("Breakwater-Error"); cause != "" {
			return failed(resilience.Cause(cause))
		}
		return status(response.StatusCode)
	}
}

func grpcClient(t *testing.T, port rig.Port, options ...grpc.DialOption) client {
	// After a reset, a retry must not meet gRPC's own second of backoff.
	reconnect := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: time.Millisecond, Multiplier: 2, MaxDelay: time.Second}, MinConnectTimeout: rig.Patience}
	conn, err := grpc.NewClient(port.Addr(), append(options, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithConnectParams(reconnect))...)
	rig.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return func(ctx context.Context, c call, begun func()) ending {
		var trailers metadata.MD
		var err error
		if c.stream || c.body == stalls {
			err = callStream(ctx, conn, c, begun, grpc.Trailer(&trailers))
		} else {
			err = conn.Invoke(ctx, c.path(), new(message), new(message), grpc.Trailer(&trailers))
		}
		code := grpcstatus.Code(err)
		switch {
		case errors.As(err, new(*resilience.Error)), code == codes.Canceled:
			return endingOf(ctx, err)
		case code == codes.DeadlineExceeded:
			return failed(resilience.Timeout)
		case len(trailers["breakwater-error"]) > 0:
			return failed(resilience.Cause(trailers["breakwater-error"][0]))
		}
		for httpStatus, standsFor := range grpcCodes {
			if code == standsFor {
				return status(httpStatus)
			}
		}
		return failed(resilience.Cause(err.Error()))
	}
}

func callStream(ctx context.Context, conn *grpc.ClientConn, c call, begun func(), option grpc.CallOption) error {
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, c.path(), option)
	if err != nil {
		return err
	}
	_ = stream.SendMsg(new(message)) // RecvMsg has the status
	if c.body != stalls {
		_ = stream.CloseSend()
	}
	headers, _ := stream.Header()
	if len(headers[messageFollows]) > 0 {
		err = stream.RecvMsg(new(message))
	}
	if len(headers) > 0 {
		begun()
	}
	for err == nil {
		err = stream.RecvMsg(new(message))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
