package outcomes_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// behaviour is how the server treats a request.
type behaviour func(*request)

// request is one attempt, as the server has it.
type request struct {
	responder
	server *server
	ctx    context.Context
	// number counts the requests that had this behaviour, from 1, and sincePrevious is
	// the time between the last two.
	number        int
	sincePrevious time.Duration
}

// responder is what differs between HTTP and gRPC.
type responder interface {
	answer(status int, retryAfter time.Duration)
	// begin sends the head of a good answer and, if asked, a stream's first message.
	begin(message bool)
	// drain reads the request to its end.
	drain()
}

func answers(status int) behaviour {
	return func(r *request) {
		r.drain()
		r.answer(status, 0)
	}
}

// once is followed by good answers.
func once(first behaviour) behaviour {
	return func(r *request) {
		if r.number == 1 {
			first(r)
		} else {
			answers(200)(r)
		}
	}
}

// throttlesOnce gives a good answer to a retry that has waited.
func throttlesOnce(status int, retryAfter time.Duration) behaviour {
	return func(r *request) {
		if r.number > 1 && r.sincePrevious >= retryAfter {
			r.answer(200, 0)
		} else {
			r.answer(status, retryAfter)
		}
	}
}

func hangs(r *request) {
	r.drain()
	<-r.ctx.Done()
}

func neverReads(r *request) { <-r.server.t.Context().Done() }

func after(delay time.Duration, then behaviour) behaviour {
	return func(r *request) {
		time.Sleep(delay)
		then(r)
	}
}

func sendsHead(then behaviour) behaviour    { return begins(false, then) }
func sendsMessage(then behaviour) behaviour { return begins(true, then) }

// begins goes on once the caller has the beginning of the answer.
func begins(message bool, then behaviour) behaviour {
	return func(r *request) {
		r.begin(message)
		select {
		case <-r.server.begun:
			r.server.ready.Add(1)
			then(r)
		case <-r.ctx.Done():
		}
	}
}

// together holds requests until there are n.
func together(n int, then behaviour) behaviour {
	return func(r *request) {
		if rig.Poll(r.ctx, func() error { return r.server.hasHad(n) }) == nil {
			then(r)
		}
	}
}

func dropsConnections(r *request) { r.server.dropConnections() }

// aborts resets an HTTP/2 stream, or closes an HTTP/1 connection.
func aborts(*request) { panic(http.ErrAbortHandler) }

func informsFor(length time.Duration) behaviour {
	return func(r *request) {
		const times = 20
		for range times {
			time.Sleep(length / times)
			r.responder.(httpResponder).WriteHeader(http.StatusProcessing)
		}
		r.answer(200, 0)
	}
}

// readsSlowly takes 6 s over a large body, and half of that over its last megabyte.
func readsSlowly(r *request) {
	const piece = 16 * rig.KiB
	for range largeSize / piece {
		time.Sleep(3 * timeout / (largeSize / piece))
		if _, err := io.CopyN(io.Discard, r.responder.(httpResponder).body, piece); err != nil {
			return
		}
	}
	r.answer(200, 0)
}

// server is the dependency: net/http's server, or grpc-go's.
type server struct {
	t    *testing.T
	grpc bool
	port rig.Port
	stop func() // nil while it is stopped
	// begun receives when a caller has the beginning of an answer, and ready counts those.
	begun chan struct{}
	ready atomic.Int32

	mu        sync.Mutex // guards the rest
	conns     []*net.TCPConn
	behaviour behaviour
	requests  int
	lastAt    time.Time
}

func newServer(t *testing.T, grpc bool) *server {
	s := &server{t: t, grpc: grpc, port: rig.FreePort(t), begun: make(chan struct{}, 16)}
	s.start()
	t.Cleanup(s.shutDown)
	return s
}

func (s *server) start() {
	if s.stop != nil {
		return
	}
	listener, _ := rig.Listen(s.t, s.port)
	if s.grpc {
		running := grpc.NewServer(grpc.UnknownServiceHandler(s.serveGRPC))
		go func() { _ = running.Serve(recordingListener{listener, s}) }()
		s.stop = running.Stop
		return
	}
	running := &http.Server{Handler: s, Protocols: new(http.Protocols)}
	running.Protocols.SetHTTP1(true)
	running.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = running.Serve(recordingListener{listener, s}) }()
	s.stop = func() { _ = running.Close() }
}

func (s *server) shutDown() {
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}

// become gives the requests from now on another behaviour, and counts them anew.
func (s *server) become(b behaviour) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.behaviour, s.requests = b, 0
}

func (s *server) requestCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// hasHad returns nil once there have been n requests.
func (s *server) hasHad(n int) error {
	if got := s.requestCount(); got < n {
		return fmt.Errorf("the server has had %d requests of %d", got, n)
	}
	return nil
}

func (s *server) serve(ctx context.Context, responder responder) {
	s.mu.Lock()
	s.requests++
	r := &request{responder: responder, server: s, ctx: ctx, number: s.requests, sincePrevious: time.Since(s.lastAt)}
	s.lastAt = time.Now()
	behave := s.behaviour
	s.mu.Unlock()
	behave(r)
}

// dropConnections resets them all.
func (s *server) dropConnections() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.conns {
		_ = conn.SetLinger(0)
		_ = conn.Close()
	}
}

type recordingListener struct {
	net.Listener
	server *server
}

func (l recordingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	l.server.conns = append(l.server.conns, conn.(*net.TCPConn))
	return conn, nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.serve(r.Context(), httpResponder{w, r.Body})
}

type httpResponder struct {
	http.ResponseWriter
	body io.Reader
}

func (w httpResponder) drain() { _, _ = io.Copy(io.Discard, w.body) }

func (w httpResponder) answer(status int, retryAfter time.Duration) {
	if retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(retryAfter.Seconds())))
	}
	w.WriteHeader(status)
}

func (w httpResponder) begin(message bool) {
	controller := http.NewResponseController(w.ResponseWriter)
	_ = controller.EnableFullDuplex()
	if message {
		w.Header().Set("Content-Type", "text/event-stream")
	}
	_, _ = io.WriteString(w, "data: first\n\n")
	_ = controller.Flush()
}

func (s *server) serveGRPC(_ any, stream grpc.ServerStream) error {
	responder := &grpcResponder{ServerStream: stream}
	s.serve(stream.Context(), responder)
	if stream.Context().Err() != nil {
		return grpcstatus.FromContextError(stream.Context().Err()).Err()
	}
	return responder.status
}

var grpcCodes = map[int]codes.Code{200: codes.OK, 404: codes.NotFound, 429: codes.ResourceExhausted, 500: codes.Internal, 503: codes.Unavailable}

// message is any message, since their content does not matter.
type message = health.HealthCheckRequest

type grpcResponder struct {
	grpc.ServerStream
	status error
}

func (g *grpcResponder) drain() {
	for err := error(nil); err == nil; {
		err = g.RecvMsg(new(message))
	}
}

func (g *grpcResponder) answer(status int, retryAfter time.Duration) {
	if retryAfter > 0 {
		g.SetTrailer(metadata.Pairs("grpc-retry-pushback-ms", strconv.FormatInt(retryAfter.Milliseconds(), 10)))
	}
	if status == http.StatusOK {
		_ = g.SendMsg(new(message))
	}
	g.status = grpcstatus.Error(grpcCodes[status], "as the row says")
}

func (g *grpcResponder) begin(withMessage bool) {
	if withMessage {
		_ = g.SendHeader(metadata.Pairs(messageFollows, "true"))
		_ = g.SendMsg(new(message))
	} else {
		_ = g.SendHeader(nil)
	}
}
