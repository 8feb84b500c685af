//go:build linux

package interop

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// othersSession begins the answer to a caller whose connection somebody else logged in on.
const othersSession = "this is the session of "

// origin is the dependency: Go's HTTP server on one port and grpc-go's on another.
type origin struct {
	testpb.UnimplementedTestServiceServer
	pod     *pod
	address netip.Addr
	// The sockets outlive the servers, so that a restart refuses no connection.
	httpSocket, grpcSocket *os.File
	listeners              []net.Listener
	http                   *http.Server
	grpc                   *grpc.Server

	conns   sync.Map // of each open *originConn
	frozen  gate     // stops all reads and writes
	held    gate     // stops the calls that ask to be held
	waiting sync.Map // of the ids of calls that have come to held
	failing atomic.Bool
}

// gate stops those who pass it while it is shut. Its zero value is open.
type gate struct{ opened atomic.Pointer[chan struct{}] }

func (g *gate) shut() { g.opened.Store(new(make(chan struct{}))) }

func (g *gate) open() {
	if opened := g.opened.Swap(nil); opened != nil {
		close(*opened)
	}
}

func (g *gate) pass() {
	if opened := g.opened.Load(); opened != nil {
		<-*opened
	}
}

func (o *origin) start(address netip.Addr) {
	o.address = address
	o.httpSocket = o.pod.listenOutside(address, originHTTPPort)
	o.grpcSocket = o.pod.listenOutside(address, originGRPCPort)
	o.startServers()
}

func (o *origin) startServers() {
	o.listeners = nil
	o.http = &http.Server{Handler: o, Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0)}
	o.http.Protocols.SetHTTP1(true)
	o.http.Protocols.SetUnencryptedHTTP2(true)
	o.serve(o.httpSocket, o.http.Serve)
	o.grpc = grpc.NewServer()
	testpb.RegisterTestServiceServer(o.grpc, o)
	o.serve(o.grpcSocket, o.grpc.Serve)
}

func (o *origin) serve(socket *os.File, server func(net.Listener) error) {
	listener, err := net.FileListener(socket)
	rig.Check(o.pod.t, err)
	o.listeners = append(o.listeners, listener)
	go func() { _ = server(originListener{listener, o}) }()
}

// drain ends the servers' connections in good order, in the background: with GOAWAY, by
// closing the idle ones, and with "Connection: close". New connections wait in the sockets.
func (o *origin) drain() {
	o.stopAccepting()
	go func(server *http.Server) { _ = server.Shutdown(context.Background()) }(o.http)
	go o.grpc.GracefulStop()
}

func (o *origin) stopAccepting() {
	for _, listener := range o.listeners {
		_ = listener.Close()
	}
}

// refuse makes the kernel refuse new connections.
func (o *origin) refuse() {
	o.stopAccepting()
	_ = o.httpSocket.Close()
	_ = o.grpcSocket.Close()
}

// openConns returns the connections that are open now.
func (o *origin) openConns() []*originConn {
	var conns []*originConn
	for conn := range o.conns.Range {
		conns = append(conns, conn.(*originConn))
	}
	return conns
}

// closeConns closes every connection with no warning, by a reset or else by a FIN.
func (o *origin) closeConns(reset bool) {
	for _, conn := range o.openConns() {
		if reset {
			_ = conn.Conn.(*net.TCPConn).SetLinger(0)
		}
		_ = conn.Close()
	}
}

type originListener struct {
	net.Listener
	origin *origin
}

func (l originListener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := &originConn{Conn: accepted, origin: l.origin}
	l.origin.conns.Store(conn, nil)
	return conn, nil
}

type originConn struct {
	net.Conn
	origin *origin
	user   atomic.Value // the string with which somebody logged in
	frozen gate
	// expired makes the next request close the connection, as if it had crossed an idle close.
	expired atomic.Bool
	muted   atomic.Bool // discards what the server writes
}

// connAddr lets a handler find its connection, since both servers give it the local address.
type connAddr struct {
	net.Addr
	conn *originConn
}

func (c *originConn) LocalAddr() net.Addr { return connAddr{c.Conn.LocalAddr(), c} }

func (c *originConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.origin.frozen.pass()
	c.frozen.pass()
	return n, err
}

func (c *originConn) Write(p []byte) (int, error) {
	c.origin.frozen.pass()
	c.frozen.pass()
	if c.muted.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c *originConn) Close() error {
	c.origin.conns.Delete(c)
	defer c.frozen.open()
	return c.Conn.Close()
}

// answerBody is what the origin answers to a call that it received whole.
func answerBody(id string, upload, padding int) string {
	return fmt.Sprintf("call %s sent %d%s", id, upload, strings.Repeat(".", padding))
}

// answer serves a call over any protocol. The query has the call's id, the caller's name,
// the padding to add to the answer, and whether to hold it before its "head" or in its "body".
func (o *origin) answer(conn *originConn, target *url.URL, upload int) (code int, body string) {
	if conn.expired.Load() {
		_ = conn.Close()
	}
	query := target.Query()
	if query.Get("hold") == "head" {
		o.hold(query.Get("id"))
	}
	switch user := conn.user.Load(); {
	case o.failing.Load() || target.Path == "/busy":
		return http.StatusServiceUnavailable, "busy"
	case target.Path == "/login":
		conn.user.Store(query.Get("caller"))
	case target.Path == "/account" && user == nil:
		return http.StatusUnauthorized, "nobody has logged in on this connection"
	case target.Path == "/account" && user != query.Get("caller"):
		return http.StatusForbidden, fmt.Sprint(othersSession, user)
	}
	padding, _ := strconv.Atoi(query.Get("padding"))
	return http.StatusOK, answerBody(query.Get("id"), upload, padding)
}

func (o *origin) hold(id string) {
	o.waiting.Store(id, nil)
	o.held.pass()
}

func (o *origin) UnaryCall(ctx context.Context, request *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	target, err := url.Parse(metadata.ValueFromIncomingContext(ctx, "target")[0])
	if err != nil {
		return nil, err
	}
	from, _ := peer.FromContext(ctx)
	code, body := o.answer(from.LocalAddr.(connAddr).conn, target, len(request.GetPayload().GetBody()))
	if target.Query().Get("hold") == "body" {
		_ = grpc.SendHeader(ctx, nil)
		o.hold(target.Query().Get("id"))
	}
	switch code {
	case http.StatusOK:
		return &testpb.SimpleResponse{Payload: &testpb.Payload{Body: []byte(body)}}, nil
	case http.StatusServiceUnavailable:
		return nil, status.Error(codes.Unavailable, body)
	default:
		return nil, status.Error(codes.PermissionDenied, body)
	}
}

func (o *origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	conn := r.Context().Value(http.LocalAddrContextKey).(connAddr).conn
	upload, _ := io.Copy(io.Discard, r.Body) // a short one shows in the answer
	code, body := o.answer(conn, r.URL, int(upload))
	query := r.URL.Query()
	if query.Has("odd") {
		index, _ := strconv.Atoi(query.Get("odd"))
		oddResponses[index].send(w, conn, body)
		return
	}
	switch r.URL.Path {
	case "/last":
		w.Header().Set("Connection", "close") // over HTTP/2, Go sends GOAWAY
	case "/ornate":
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Set-Cookie", "a="+strings.Repeat("\xe9", 10*rig.KiB))
		w.Header().Set("Trailer", "Checksum")
		defer w.Header().Set("Checksum", "0")
	}
	w.WriteHeader(code)
	_, _ = io.WriteString(w, body[:len(body)/2])
	if query.Get("hold") == "body" {
		w.(http.Flusher).Flush()
		o.hold(query.Get("id"))
	}
	_, _ = io.WriteString(w, body[len(body)/2:])
}
