//go:build !linux

package capture

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"runtime"
	"syscall"
)

var errUnsupported = errors.New("it needs Linux's nftables, which " + runtime.GOOS + " lacks; use the proxy listener or a localPort")

// Install fails: only Linux has nftables.
func Install(Rules) error { return errUnsupported }

// InstallIn fails as Install does.
func InstallIn(*os.File, Rules) (bool, error) { return false, errUnsupported }

// InstalledIn fails as Install does.
func InstalledIn(*os.File) (bool, error) { return false, errUnsupported }

func markCanary(_, _ string, _ syscall.RawConn) error { return errUnsupported }

func originalDestination(*net.TCPConn) (netip.AddrPort, error) {
	return netip.AddrPort{}, errUnsupported
}
