package audit

import (
	"net"
	"os"
	"testing"
)

func TestTableHoldsARealConnection(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	var dialled, unaccepted socket
	// A reading may miss a row while other programs change the table.
	for try := 0; try < 10 && (dialled.state == 0 || unaccepted.state == 0); try++ {
		err = readTable(func(row socket) {
			switch row.local.String() + " " + row.remote.String() {
			case conn.LocalAddr().String() + " " + conn.RemoteAddr().String():
				dialled = row
			case conn.RemoteAddr().String() + " " + conn.LocalAddr().String():
				unaccepted = row
			}
		}, established)
		if err != nil {
			t.Fatal(err)
		}
	}
	own, err := ownInodes()
	if err != nil || !own[dialled.inode] || dialled.uid != uint32(os.Geteuid()) {
		t.Errorf("the caller's socket is %+v, and this process has %v, %v", dialled, own, err)
	}
	if unaccepted.state != established || unaccepted.inode != 0 || unaccepted.cookie == dialled.cookie {
		t.Errorf("the server's socket is %+v", unaccepted)
	}
}
