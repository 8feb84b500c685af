package ingress

import (
	"bytes"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"time"

	"golang.org/x/net/http2"

	"github.com/breakwater-dev/breakwater/internal/agent/sock"
)

type protocol uint8

const (
	// protocolUnclear could yet become a request line, or be all there is.
	protocolUnclear protocol = iota
	// protocolLikelyHTTP is a request line that has not ended.
	protocolLikelyHTTP
	protocolHTTP1
	protocolHTTP2
	protocolTLS
	protocolOther
)

const (
	// How long the rest may take of first bytes that are unclear, and of
	// those that are likely HTTP or TLS. Then they are carried unread.
	unclearPatience = 150 * time.Millisecond
	likelyPatience  = 5 * time.Second

	tlsHandshakeRecord = 0x16
	usualMethods       = " GET HEAD POST PUT PATCH DELETE OPTIONS "
)

// sniff reads, without consuming, until it knows what a caller speaks. It leaves
// a read deadline set.
func sniff(conn *sock.Conn, expectHTTP bool) protocol {
	began := time.Time{}
	for {
		guess := recognize(conn.Buffered())
		if guess != protocolUnclear && guess != protocolLikelyHTTP {
			return guess
		}
		if began.IsZero() {
			began = time.Now()
		}
		patience := unclearPatience
		if expectHTTP || guess == protocolLikelyHTTP {
			patience = likelyPatience
		}
		conn.SetReadDeadline(began.Add(patience))
		if err := conn.Fill(); errors.Is(err, sock.ErrBufferFull) {
			return protocolHTTP1
		} else if err != nil {
			return protocolOther
		}
	}
}

// recognize judges a connection by its first bytes, of which there is at least one.
func recognize(p []byte) protocol {
	const preface = http2.ClientPreface
	if n := min(len(p), len(preface)); string(p[:n]) == preface[:n] {
		if n == len(preface) {
			return protocolHTTP2
		}
		return protocolLikelyHTTP
	}
	if p[0] == tlsHandshakeRecord {
		return protocolTLS
	}
	line, _, complete := bytes.Cut(p, []byte("\n"))
	method, target, _ := bytes.Cut(line, []byte(" "))
	switch {
	case complete && bytes.Contains(target, []byte(" HTTP/")):
		return protocolHTTP1
	case complete || len(method) == 0 || len(method) > 32 || bytes.ContainsFunc(method, func(r rune) bool { return r != '-' && (r < 'A' || r > 'Z') }):
		return protocolOther
	case bytes.HasPrefix(target, []byte("/")), bytes.HasPrefix(target, []byte("http://")),
		len(target) == 0 && strings.Contains(usualMethods, " "+string(line)):
		return protocolLikelyHTTP
	}
	return protocolUnclear
}

// serverName returns the SNI of the ClientHello that conn begins with, or "".
// It consumes nothing.
func serverName(conn *sock.Conn) (name string) {
	conn.SetReadDeadline(time.Now().Add(likelyPatience))
	_ = tls.Server(&peeker{conn: conn}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name = hello.ServerName
			return nil, errPeeking
		},
	}).Handshake() // always fails
	return name
}

var errPeeking = errors.New("only looking")

// peeker lets crypto/tls parse a connection's bytes while they stay buffered.
// A handshake calls nothing but Read and Write.
type peeker struct {
	net.Conn
	conn *sock.Conn
	seen int
}

func (p *peeker) Read(into []byte) (int, error) {
	if p.seen == len(p.conn.Buffered()) {
		if err := p.conn.Fill(); err != nil {
			return 0, err
		}
	}
	n := copy(into, p.conn.Buffered()[p.seen:])
	p.seen += n
	return n, nil
}

func (*peeker) Write([]byte) (int, error) { return 0, errPeeking }

// beginsHTTP2 reports whether a server's first bytes are its SETTINGS (RFC 9113, section 3.4).
func beginsHTTP2(p []byte) bool {
	const settingSize = 6
	frame, err := http2.ReadFrameHeader(bytes.NewReader(p))
	return err == nil && frame.Type == http2.FrameSettings && frame.Flags == 0 && frame.StreamID == 0 && frame.Length%settingSize == 0
}
