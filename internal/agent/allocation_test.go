package agent_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/agent"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// The callers and servers here allocate nothing, so all that is counted is the agent's.

// speaker is both ends of a protocol.
type speaker struct {
	serve func(net.Conn)
	// begin returns a function that makes a call, and returns the last of its answer.
	begin func(net.Conn) func() []byte
}

var byLines = speaker{
	serve: func(conn net.Conn) {
		in, out := make([]byte, 1024), []byte("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
		for _, err := conn.Read(in); err == nil; _, err = conn.Read(in) {
			_, _ = conn.Write(out)
		}
	},
	begin: func(conn net.Conn) func() []byte {
		in, out := make([]byte, 1024), []byte("GET / HTTP/1.1\r\nHost: pay\r\n\r\n")
		return func() []byte {
			_, _ = conn.Write(out)
			n, _ := conn.Read(in)
			return in[:n]
		}
	},
}

const emptySettings = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"

// awaitFrame returns the stream and payload of the next frame of that type, or a stream of zero.
func awaitFrame(conn net.Conn, in []byte, kind http2.FrameType) (stream uint32, payload []byte) {
	for {
		if _, err := io.ReadFull(conn, in[:9]); err != nil {
			return 0, nil
		}
		payload = in[9:][:binary.BigEndian.Uint32(in)>>8]
		if _, _ = io.ReadFull(conn, payload); http2.FrameType(in[3]) == kind {
			return binary.BigEndian.Uint32(in[5:]), payload
		}
	}
}

var byFrames = speaker{
	serve: func(conn net.Conn) {
		// A head with status 200, and a body.
		in, out := make([]byte, 1024), []byte("\x00\x00\x01\x01\x04....\x88"+"\x00\x00\x02\x00\x01....ok")
		_, _ = io.ReadFull(conn, in[:len(http2.ClientPreface)])
		_, _ = io.WriteString(conn, emptySettings)
		for stream, _ := awaitFrame(conn, in, http2.FrameHeaders); stream != 0; stream, _ = awaitFrame(conn, in, http2.FrameHeaders) {
			binary.BigEndian.PutUint32(out[5:], stream)
			binary.BigEndian.PutUint32(out[15:], stream)
			_, _ = conn.Write(out)
		}
	},
	begin: func(conn net.Conn) func() []byte {
		const wideWindow, get = "\x00\x00\x04\x08\x00\x00\x00\x00\x00\x10\x00\x00\x00", "\x00\x00\x03\x01\x05....\x82\x86\x84"
		_, _ = io.WriteString(conn, http2.ClientPreface+emptySettings+wideWindow)
		in, out, stream := make([]byte, 1024), []byte(get), uint32(1)
		return func() []byte {
			binary.BigEndian.PutUint32(out[5:], stream)
			stream += 2
			_, _ = conn.Write(out)
			_, body := awaitFrame(conn, in, http2.FrameData)
			return body
		}
	},
}

func TestAllocationsOfAPromptCall(t *testing.T) {
	for name, test := range map[string]struct {
		speaker
		tcp, rejected bool
		most          float64
	}{
		"HTTP/1":          {speaker: byLines, most: 2}, // one for each head
		"HTTP/1 rejected": {speaker: byLines, rejected: true, most: 3},
		"HTTP/2":          {speaker: byFrames, most: 8}, // a context, and each way a stream, a frame and its fields
		"HTTP/2 rejected": {speaker: byFrames, rejected: true, most: 9},
		"TCP":             {speaker: byLines, tcp: true, most: 0},
	} {
		t.Run(name, func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			defer listener.Close()
			go func() {
				if conn, err := listener.Accept(); err == nil {
					defer conn.Close()
					test.serve(conn)
				}
			}()
			dependency, want := pay(portOf(listener.Addr())), []byte("ok")
			port, release := freePort(t)
			release()
			if dependency.LocalPort, dependency.TCP = port, test.tcp; test.rejected {
				dependency.Override, want = &agentconfig.Override{State: agentconfig.OverrideOpen, Until: time.Now().Add(time.Hour)}, []byte("circuit-open")
			}
			start(t, agent.Options{}, dependency)

			conn := dial(t, fmt.Sprint("127.0.0.1:", port))
			_ = conn.SetDeadline(time.Now().Add(time.Minute))
			call, answered := test.begin(conn), 0
			allocations := testing.AllocsPerRun(1000, func() {
				if bytes.Contains(call(), want) {
					answered++
				}
			})
			if answered != 1001 || allocations > test.most+droppedByPools {
				t.Errorf("%v allocations a call, over %d calls with the right answer", allocations, answered)
			}
		})
	}
}
