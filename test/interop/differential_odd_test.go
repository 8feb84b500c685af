//go:build linux

package interop

import (
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// oddResponse is an HTTP/1 response that Go's server would never write, but that clients
// accept. Its framing is not ambiguous.
type oddResponse struct {
	name string
	// raw has {body} for the body, and {length} or {hex} for the body's length.
	raw    string
	closes bool // the server then closes the connection
}

const (
	okLine      = "HTTP/1.1 200 OK\r\n"
	sizedBody   = "Content-Length: {length}\r\n\r\n{body}"
	chunkedHead = "Transfer-Encoding: chunked\r\n\r\n"
)

var oddResponses = []oddResponse{
	{name: "a control byte in a cookie", raw: okLine + "Set-Cookie: a=\x01b\r\n" + sizedBody},      // envoy#23461
	{name: "204 and a last chunk", raw: "HTTP/1.1 204 No Content\r\n" + chunkedHead + "0\r\n\r\n"}, // istio#28433
	{name: "204 and a length of 0", raw: "HTTP/1.1 204 No Content\r\nContent-Length: 0\r\n\r\n"},
	{name: "no reason phrase", raw: "HTTP/1.1 200\r\n" + sizedBody},
	{name: "a reason phrase in Latin-1", raw: "HTTP/1.1 200 Tr\xe8s bien\r\n" + sizedBody},
	{name: "bare line feeds", raw: "HTTP/1.1 200 OK\nContent-Length: {length}\n\n{body}"},
	{name: "a folded header", raw: okLine + "Note: one\r\n two\r\n" + sizedBody},
	{name: "a space before a colon", raw: okLine + "Content-Length: {length}\r\nNote : one\r\n\r\n{body}"},
	{name: "a space in a header's name", raw: okLine + "Content-Length: {length}\r\nA note: one\r\n\r\n{body}"},
	{name: "a header with no colon", raw: okLine + "Content-Length: {length}\r\nNote\r\n\r\n{body}"},
	{name: "a header of 60 KiB", raw: okLine + "Note: " + strings.Repeat("n", 60*rig.KiB) + "\r\n" + sizedBody},
	{name: "the same length twice", raw: okLine + "Content-Length: {length}\r\n" + sizedBody},
	{name: "a length with zeros and spaces", raw: okLine + "content-length:  00{length} \r\n\r\n{body}"},
	{name: "the coding identity", raw: okLine + "Transfer-Encoding: identity\r\nConnection: close\r\n\r\n{body}", closes: true},
	{name: "chunk extensions", raw: okLine + "Transfer-Encoding: Chunked\r\n\r\n00{hex};a=\"b\"\r\n{body}\r\n0;c\r\n\r\n"},
	{name: "a space after a chunk's size", raw: okLine + chunkedHead + "{hex} \r\n{body}\r\n0\r\n\r\n"},
	{name: "a 100 that nobody asked for", raw: "HTTP/1.1 100 Continue\r\n\r\n" + okLine + sizedBody},
	{name: "a line break after the body", raw: okLine + sizedBody + "\r\n"},
	{name: "HTTP/1.0 and keep-alive", raw: "HTTP/1.0 200 OK\r\nConnection: keep-alive\r\n" + sizedBody},
	{name: "HTTP/1.0 and no length", raw: "HTTP/1.0 200 OK\r\n\r\n{body}", closes: true},
	{name: "HTTP/1.1 and no length", raw: okLine + "\r\n{body}", closes: true},
	{name: "a close that it did not announce", raw: okLine + sizedBody, closes: true},
}

func (r oddResponse) hasBody() bool { return strings.Contains(r.raw, "{body}") }

// send writes r in place of the server's own response, and leaves the connection with the server.
func (r oddResponse) send(w http.ResponseWriter, conn *originConn, body string) {
	conn.muted.Store(true)
	w.Header().Set("Content-Length", "0")
	w.(http.Flusher).Flush()
	conn.muted.Store(false)

	fill := strings.NewReplacer("{body}", body, "{length}", strconv.Itoa(len(body)), "{hex}", strconv.FormatInt(int64(len(body)), 16))
	_, _ = io.WriteString(conn, fill.Replace(r.raw))
	if r.closes {
		_ = conn.Close()
	}
}
