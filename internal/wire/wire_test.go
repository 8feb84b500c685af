package wire

import (
	"errors"
	"strings"
	"testing"
)

const (
	post    = "POST / HTTP/1.1\r\nHost: a\r\n"
	chunked = post + "Transfer-Encoding: chunked\r\n\r\n"
	ok      = "HTTP/1.1 200 OK\r\n"
)

var errIncomplete = errors.New("incomplete")

// message is what was found at the start of a stream.
type message struct {
	length     int
	payload    string
	persistent bool
}

// scan feeds data to the parser step bytes at a time. With a method, it is the
// response to that, followed by the end of the connection.
func scan(data []byte, method string, step int) (message, error) {
	var m message
	for have := 0; m.length == 0; {
		if have == len(data) {
			return m, errIncomplete
		}
		searched := have
		have = min(have+step, len(data))
		m.length = HeadLength(data[:have], searched)
	}
	head, err := parse(string(data[:m.length]), method)
	var payload strings.Builder
	for err == nil && !head.Body.Done() && m.length < len(data) {
		var n int
		n, err = head.Body.Scan(data[m.length:min(m.length+step, len(data))], func(p []byte) { payload.Write(p) })
		m.length += n
	}
	if err == nil && !head.Body.Done() && !head.Body.UntilClose() {
		err = errIncomplete
	}
	m.payload, m.persistent = payload.String(), head.Persistent
	return m, err
}

func parse(raw, method string) (*Head, error) {
	if method == "" {
		var r Request
		return &r.Head, r.Parse(raw)
	}
	var r Response
	return &r.Head, r.Parse(raw, method)
}

var accepted = []struct {
	method, text, payload string
	closes                bool
}{
	{text: "GET /a?b=%20 HTTP/1.1\r\nHost: a\r\n\r\n"},
	{text: "GET / HTTP/1.0\r\n\r\n", closes: true},
	{text: "GET / HTTP/1.0\r\nconnection: Keep-Alive\r\n\r\n"},
	{text: post + "Connection: te, CLOSE\r\n\r\n", closes: true},
	{text: post + "content-LENGTH:\t3 \r\n\r\nabc", payload: "abc"},
	{text: post + "Content-Length: 3\r\nContent-Length: 3\r\n\r\nabc", payload: "abc"},
	{text: chunked + "1\r\na\r\n0A;x=\"y\"\r\n0123456789\r\n0\r\n\r\n", payload: "a0123456789"},
	{text: chunked + "1 \r\na\r\n0\r\nSum: 1\r\nEmpty:\r\n\r\n", payload: "a"},
	{method: "GET", text: ok + "Content-Length: 2\r\n\r\nab", payload: "ab"},
	{method: "GET", text: "HTTP/1.1 200\nA: b\n c\nOdd Name : d\nContent-Length: 1\n\na", payload: "a"},
	{method: "HEAD", text: ok + "Content-Length: 2\r\n\r\n"},
	{method: "GET", text: "HTTP/1.1 304 Not Modified\r\nTransfer-Encoding: chunked\r\n\r\n"},
	{method: "GET", text: "HTTP/1.1 103 Early Hints\r\n\r\n"},
	{method: "GET", text: ok + "Transfer-Encoding: gzip, chunked\r\n\r\n1\r\na\r\n0\r\n\r\n", payload: "a"},
	{method: "GET", text: ok + "Content-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", closes: true},
	{method: "CONNECT", text: ok + "Content-Length: 9\r\n\r\n", closes: true},
}

var refused = []struct {
	method, text string
	want         error
}{
	{text: "GET /\r\n\r\n", want: errRequestLine},
	{text: "GET  / HTTP/1.1\r\n\r\n", want: errRequestLine},
	{text: "GET /a\rb HTTP/1.1\r\n\r\n", want: errRequestLine},
	{text: "GET / HTTP/2.0\r\n\r\n", want: errRequestLine},
	{text: "GET / HTTP/1.1\nHost: a\n\n", want: errBareLF},
	{text: post + "\n", want: errBareLF},
	{text: post + "A: b\r\n c\r\n\r\n", want: errFolded},
	{text: post + "Content-Length : 1\r\n\r\na", want: errField},
	{text: post + "A: b\rContent-Length: 1\r\n\r\na", want: errField},
	{text: post + "Host: b\r\n\r\n", want: errHosts},
	{text: post + "Content-Length: +1\r\n\r\na", want: errContentLength},
	{text: post + "Content-Length: 1, 1\r\n\r\na", want: errContentLength},
	{text: post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", want: errContentLength},
	{text: post + "Content-Length: 9223372036854775808\r\n\r\n", want: errContentLength},
	{text: post + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", want: errAmbiguous},
	{text: post + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", want: errTransferEncoding},
	{text: post + "Transfer-Encoding: chun\u212aed\r\n\r\n0\r\n\r\n", want: errTransferEncoding},
	{text: "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", want: errTransferEncoding},
	{text: chunked + "\r\n", want: ErrChunked},
	{text: chunked + "0x1\r\na\r\n", want: ErrChunked},
	{text: chunked + "1 1\r\na\r\n", want: ErrChunked},
	{text: chunked + "1\na\r\n", want: ErrChunked},
	{text: chunked + "1;a\nb\r\n", want: ErrChunked},
	{text: chunked + "1\r\nab\r\n", want: ErrChunked},
	{text: chunked + "ffffffffffffffff\r\n", want: ErrChunked},
	{text: chunked + "1;" + strings.Repeat("a", maxChunkLine), want: ErrChunked},
	{text: chunked + "0\r\nGET / HTTP/1.1\r\n\r\n", want: ErrChunked},
	{text: chunked + "0\r\nA: " + strings.Repeat("a", maxTrailers), want: ErrChunked},
	{method: "GET", text: "HTTP/1.1 20 OK\r\n\r\n", want: errStatusLine},
	{method: "GET", text: "ICY 200 OK\r\n\r\n", want: errStatusLine},
	{method: "GET", text: ok + "Content-Length: 1\r\n 0\r\n\r\n", want: errFolded},
	{method: "GET", text: ok + "Transfer-Encoding : chunked\r\n\r\n", want: errField},
}

func TestAMessageEndsWhereItSaysHoweverItArrives(t *testing.T) {
	for _, test := range accepted {
		for _, step := range []int{1, 2, 7, 1 << 20} {
			got, err := scan([]byte(test.text+"NEXT"), test.method, step)
			if want := (message{len(test.text), test.payload, !test.closes}); err != nil || got != want {
				t.Errorf("%q in steps of %d: got %+v, %v; want %+v", test.text, step, got, err, want)
			}
		}
	}
}

func TestAResponseWithNoLengthRunsToTheClose(t *testing.T) {
	if got, err := scan([]byte(ok+"\r\nall\r\n\r\nof it"), "GET", 3); err != nil || got.payload != "all\r\n\r\nof it" || got.persistent {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestWhatRecipientsCouldReadDifferentlyIsRefused(t *testing.T) {
	for _, test := range refused {
		if _, err := scan([]byte(test.text), test.method, 5); !errors.Is(err, test.want) {
			t.Errorf("%.80q: got %v, want %v", test.text, err, test.want)
		}
	}
}

func BenchmarkParseRequest(b *testing.B) {
	head := "GET /v1/items/12345?expand=true HTTP/1.1\r\nHost: catalog.shop\r\nUser-Agent: Go-http-client/1.1\r\nAccept: application/json\r\n" +
		"Accept-Encoding: gzip\r\nTraceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01\r\n\r\n"
	var r Request
	for b.Loop() {
		if err := r.Parse(head); err != nil {
			b.Fatal(err)
		}
	}
}
