package audit

import (
	"encoding/binary"
	"errors"
	"slices"
	"syscall"
	"testing"
)

func message(kind uint16, body []byte) []byte {
	header := make([]byte, headerLength)
	binary.NativeEndian.PutUint32(header, uint32(headerLength+len(body)))
	binary.NativeEndian.PutUint16(header[4:], kind)
	return slices.Concat(header, body)
}

func outcome(kind uint16, code int32) []byte {
	return message(kind, binary.NativeEndian.AppendUint32(nil, uint32(code)))
}

var blankRow = message(messageRow, make([]byte, rowLength))

func TestParseRows(t *testing.T) {
	for name, want := range map[string]struct {
		data []byte
		rows int
		done bool
		err  error
	}{
		"more to come":     {data: slices.Concat(blankRow, blankRow), rows: 2},
		"the end":          {data: slices.Concat(blankRow, outcome(messageDone, 0)), rows: 1, done: true},
		"a refusal":        {data: outcome(messageError, -int32(syscall.ENOENT)), done: true, err: syscall.ENOENT},
		"padding":          {data: slices.Concat(message(messageRow, make([]byte, rowLength+1)), []byte{0, 0, 0}, blankRow), rows: 2},
		"a short row":      {data: message(messageRow, make([]byte, rowLength-1)), err: errMalformed},
		"a cut message":    {data: blankRow[:40], err: errMalformed},
		"a length of zero": {data: make([]byte, headerLength), err: errMalformed},
	} {
		rows := 0
		done, err := parseRows(want.data, func(socket) { rows++ })
		if rows != want.rows || done != want.done || !errors.Is(err, want.err) {
			t.Errorf("%s: got %d rows, done %t and %v", name, rows, done, err)
		}
	}
}

func FuzzParseRows(f *testing.F) {
	f.Add(slices.Concat(blankRow, outcome(messageDone, 0)))
	f.Add(message(messageRow, append([]byte{familyIPv6, byte(timeWait)}, make([]byte, rowLength)...)))
	f.Add(outcome(messageError, -1))
	f.Fuzz(func(t *testing.T, data []byte) {
		rows := 0
		_, _ = parseRows(data, func(s socket) {
			rows++
			if !s.local.IsValid() || !s.remote.IsValid() || s.remote.Addr().Is4In6() || s.closedFor < 0 || s.closedFor > timeWaitLength {
				t.Errorf("got %+v", s)
			}
		})
		if rows*len(blankRow) > len(data) {
			t.Errorf("%d rows came from %d bytes", rows, len(data))
		}
	})
}
