package resiliencegrpc

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Stream is a grpc.StreamClientInterceptor. A stream passes the breaker and holds a
// bulkhead place until its first message, which is its success. Without one it counts
// by its final status. It is retried only while it cannot be opened, and has no
// timeout but its context's.
func (i *Interceptor) Stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	s := &stream{exchange: i.newExchange(ctx, method)}
	s.call.Timeouts, s.call.Subject.Lasting = rule.Timeouts{}, true
	var finished chan error
	s.send = func(ctx context.Context, _ ...grpc.CallOption) (err error) {
		ended := make(chan error, 1)
		finished = ended
		s.ClientStream, err = open(ctx, desc, conn, method, append(slices.Clip(options), grpc.OnFinish(func(err error) { ended <- err }))...)
		return err
	}
	if err := i.Guard.Executor().Run(ctx, &s.call, s.exchange); err != nil {
		return nil, statusError{err}
	}
	if s.answer != nil {
		s.call.End(s.call.Result())
		return nil, s.answer
	}
	go func() {
		select {
		case err := <-finished:
			s.end(err, true)
		case <-ctx.Done():
			s.end(status.FromContextError(ctx.Err()).Err(), false)
		}
	}()
	return s, nil
}

// stream tells the call of its first message and of its end.
type stream struct {
	grpc.ClientStream
	*exchange
	mu       sync.Mutex // guards the call
	received sync.Once
}

// RecvMsg implements grpc.ClientStream.
func (s *stream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if err == nil {
		s.received.Do(func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.call.FirstMessage()
		})
	}
	return err
}

// end ends the call. finished says that gRPC has ended the stream too.
func (s *stream) end(err error, finished bool) {
	var (
		server   *peer.Peer
		trailers metadata.MD
	)
	if finished {
		server, _ = peer.FromContext(s.Context())
		trailers = s.Trailer()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.call.End(s.judge(err, server, trailers))
}
