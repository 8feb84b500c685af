package h2

import (
	"bytes"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/resolve"
	"github.com/breakwater-dev/breakwater/internal/agent/routing"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/header"
)

// message returns the frames of a connection that carries one message with a body and trailers.
func message(fields header.List) []byte {
	var frames, block bytes.Buffer
	framer, encoder := http2.NewFramer(&frames, nil), hpack.NewEncoder(&block)
	head := func(fields header.List, ends bool) {
		block.Reset()
		for _, field := range fields {
			_ = encoder.WriteField(field)
		}
		_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: ends})
	}
	head(fields.With("content-type", "application/grpc").With("content-length", "6"), false)
	_ = framer.WriteDataPadded(1, false, []byte("\x00\x00\x00\x00\x01a"), []byte{0})
	_ = framer.WriteWindowUpdate(1, 1)
	head(header.List{}.With("grpc-status", "0"), true)
	_ = framer.WritePing(false, [8]byte{})
	return frames.Bytes()
}

func listen(tb testing.TB) *net.TCPListener {
	tb.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { listener.Close() })
	return listener
}

// Whatever frames either side sends, the connection must end when its caller
// does, with no panic and no window left over.
func FuzzAnyFramesFromEitherSide(f *testing.F) {
	const settings = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	f.Add(message(header.List{}.With(":method", "POST").With(":scheme", "http").With(":path", "/a")), message(header.List{}.With(":status", "200")))
	front := listen(f)
	f.Fuzz(func(t *testing.T, request, response []byte) {
		back := listen(t)
		go func() {
			conn, err := back.AcceptTCP()
			if err != nil {
				return
			}
			defer conn.Close()
			_ = conn.SetLinger(0)
			_, _ = io.WriteString(conn, settings)
			time.Sleep(time.Millisecond)
			_, _ = conn.Write(response)
			_, _ = io.Copy(io.Discard, conn)
		}()

		// A localPort goes to back, whatever authority the frames name.
		dialer := &upstream.Dialer{Resolver: resolve.New(nil)}
		router := routing.NewRouter(dependency.Unnamed(&dependency.Environment{Dialer: dialer, Log: slog.Default()}))
		to := upstream.Endpoint{Host: "127.0.0.1", Port: uint16(back.Addr().(*net.TCPAddr).Port)}
		router.Use(routing.NewTable(nil, map[uint16]routing.Local{1: {Endpoint: to}}))
		server := new(Server)
		defer server.Close()

		caller, err := net.DialTCP("tcp", nil, front.Addr().(*net.TCPAddr))
		if err != nil {
			t.Fatal(err)
		}
		accepted, err := front.AcceptTCP()
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			defer caller.Close()
			_ = caller.SetLinger(0)
			_, _ = caller.Write(append([]byte(http2.ClientPreface+settings), request...))
			time.Sleep(3 * time.Millisecond)
		}()
		socket := sock.New(accepted)
		if socket.Fill() != nil {
			socket.Close()
			return
		}
		server.Serve(t.Context(), socket, router.LocalPort(1))
		if growth.Load() != 0 {
			t.Errorf("%d bytes of window were not given back", growth.Load())
		}
	})
}
