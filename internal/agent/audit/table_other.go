//go:build !linux

package audit

import "errors"

func readTable(func(socket), ...tcpState) error { return errors.ErrUnsupported }

func ownInodes() (map[uint32]bool, error) { return nil, errors.ErrUnsupported }
