package resiliencehttp

import (
	"crypto/tls"
	"net"
	"syscall"

	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/sendqueue"
)

// socket shows how far the dependency has read a request's body. HTTP/2's windows are
// hidden by net/http, so what they hold is not seen.
type socket struct{ conn syscall.RawConn }

// socketOf returns nil unless conn is a socket, with or without TLS.
func socketOf(conn net.Conn) executor.Upload {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	plain, ok := conn.(syscall.Conn)
	if !ok {
		return nil
	}
	raw, err := plain.SyscallConn()
	if err != nil {
		return nil
	}
	return socket{raw}
}

func (s socket) Backlog() int64 { return sendqueue.Backlog(s.conn) }
