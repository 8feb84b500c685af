package resiliencegrpc

import (
	"context"
	"sync"

	"google.golang.org/grpc"

	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Stream is a grpc.StreamClientInterceptor. A stream passes the breaker and holds a
// bulkhead place until its first message, which is its success. Without one it counts
// by its final status. It is retried only while it cannot be opened, and has no
// timeout but its context's.
func (i *Interceptor) Stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	x := i.newExchange(ctx, method)
	x.call.Timeouts, x.call.Subject.Lasting = rule.Timeouts{}, true
	var s *stream // of the last attempt
	x.send = func(ctx context.Context, end *ending) (err error) {
		s = &stream{exchange: x, end: end}
		s.ClientStream, err = open(ctx, desc, conn, method, append(end.options(options), grpc.OnFinish(s.finish))...)
		return err
	}
	if err := i.Guard.Executor().Run(ctx, &x.call, x); err != nil {
		return nil, statusError{err}
	}
	if x.answer != nil {
		x.call.End(x.call.Result())
		return nil, x.answer
	}
	s.takeOver()
	return s, nil
}

// stream tells the call of its first message and of its end. It never calls the
// ClientStream's Context or Trailer: they are the caller's to time, and they turn
// gRPC's own retries off.
type stream struct {
	grpc.ClientStream
	exchange *exchange
	end      *ending
	received sync.Once

	mu sync.Mutex // guards the rest, and the call once it is owned
	// owned says that the executor is done with the call.
	owned    bool
	finished bool
	status   error
}

// takeOver makes the call the stream's, which may have finished already.
func (s *stream) takeOver() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owned = true
	s.endCall()
}

// finish is called by gRPC however the stream ends, once it has filled the ending in.
// That is before RecvMsg returns the status, so the caller's next call finds this one counted.
func (s *stream) finish(status error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished, s.status = true, status
	s.endCall()
}

func (s *stream) endCall() {
	if x := s.exchange; s.owned && s.finished {
		x.call.End(x.judge(s.status, s.end, x.call.CallersDeadline()))
	}
}

// RecvMsg implements grpc.ClientStream.
func (s *stream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if err == nil {
		s.received.Do(func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.exchange.attempt.FirstMessage()
		})
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if result := s.exchange.call.Result(); result.Is(outcome.UpstreamReset) {
		return statusError{result.Err}
	}
	return err
}
