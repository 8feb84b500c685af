package sock

import (
	"net"
	"net/netip"
	"syscall"
)

// RemoteAddr returns the peer's address.
func (c *Conn) RemoteAddr() netip.AddrPort { return c.tcp.RemoteAddr().(*net.TCPAddr).AddrPort() }

// Reserve binds an IPv4 address without listening, if it can. The kernel then refuses
// connections to it, and does not hand its port out as an ephemeral one.
func Reserve(addr netip.AddrPort) (release func()) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return func() {}
	}
	syscall.CloseOnExec(fd)
	// Connections that were accepted earlier still have the port.
	_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	_ = syscall.Bind(fd, &syscall.SockaddrInet4{Addr: addr.Addr().As4(), Port: int(addr.Port())})
	return func() { _ = syscall.Close(fd) }
}
