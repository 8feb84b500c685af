// Package wire finds the structure of HTTP/1 messages (RFC 9112) in bytes that
// are forwarded as they came. What it accepts, the next recipient must frame in
// the same way, so it refuses whatever recipients are known to disagree on.
package wire

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/breakwater-dev/breakwater/internal/header"
)

// Errors hold nothing of the message, so they can be logged.
var (
	errRequestLine      = errors.New("malformed request line")
	errStatusLine       = errors.New("malformed status line")
	errBareLF           = errors.New("a line ends in LF without CR")
	errField            = errors.New("malformed header line")
	errFolded           = errors.New("a header is folded over lines")
	errContentLength    = errors.New("invalid or conflicting Content-Length")
	errTransferEncoding = errors.New("unsupported Transfer-Encoding")
	errAmbiguous        = errors.New("both Content-Length and Transfer-Encoding")
	errHosts            = errors.New("more than one Host")
)

// HeadLength returns the length of the head that p begins with, or zero if it
// is not complete. An earlier call has searched the first searched bytes.
func HeadLength(p []byte, searched int) int {
	for at := max(searched-2, 0); ; {
		lf := bytes.IndexByte(p[at:], '\n')
		if lf < 0 {
			return 0
		}
		at += lf + 1
		switch rest := p[at:]; {
		case len(rest) > 0 && rest[0] == '\n':
			return at + 1
		case len(rest) > 1 && rest[0] == '\r' && rest[1] == '\n':
			return at + 2
		}
	}
}

// Head is what requests and responses have in common.
type Head struct {
	// Raw is the whole head. The other strings are parts of it.
	Raw    string
	Fields header.List
	// Body finds the end of the message.
	Body Body
	// Persistent says that the sender will use the connection again.
	Persistent bool

	http10 bool
}

// Request is the head of a request. Parsing into it again reuses its memory.
type Request struct {
	Head
	Method, Target, Host string
	// Upgrade and Expect say that those fields are present.
	Upgrade, Expect bool
}

// Response is the head of a response. Parsing into it again reuses its memory.
type Response struct {
	Head
	Status int
	// Stray finds the end of a body that is announced though the status allows none.
	Stray Body
}

// Parse reads a complete head, as HeadLength found it.
func (r *Request) Parse(raw string) error {
	*r = Request{Head: Head{Raw: raw, Fields: r.Fields[:0]}}
	line, rest, err := cutLine(raw, true)
	if err != nil {
		return err
	}
	var version string
	r.Method, line, _ = strings.Cut(line, " ")
	r.Target, version, _ = strings.Cut(line, " ")
	if !httpguts.ValidHeaderFieldName(r.Method) || !validTarget(r.Target) || !r.parseVersion(version) {
		return errRequestLine
	}
	f, err := r.parseFields(rest, true)
	switch {
	case err != nil:
		return err
	case f.hosts > 1:
		return errHosts
	case f.codings > 0 && f.sized:
		return errAmbiguous
	case f.codings > 1, f.codings == 1 && (!f.chunked || r.http10):
		return errTransferEncoding
	case f.chunked:
		r.Body = Body{state: chunkSize}
	default:
		r.Body = sized(f.length)
	}
	r.Host, r.Upgrade, r.Expect = f.host, f.upgrade, f.expect
	return nil
}

// Parse reads a complete head, as HeadLength found it, in answer to method.
// It is as lenient as clients are: bare LFs, folded lines and lines that are no field pass,
// unless they could be taken to frame the message.
func (r *Response) Parse(raw, method string) error {
	*r = Response{Head: Head{Raw: raw, Fields: r.Fields[:0]}}
	line, rest, _ := cutLine(raw, false)
	version, line, _ := strings.Cut(line, " ")
	code, reason, _ := strings.Cut(strings.TrimLeft(line, " "), " ")
	status, err := strconv.ParseUint(code, 10, 16)
	if err != nil || len(code) != 3 || status < 100 || !r.parseVersion(version) || !header.ValidValue(reason) {
		return errStatusLine
	}
	r.Status = int(status)
	f, err := r.parseFields(rest, false)
	switch { // RFC 9112, section 6.3
	case err != nil:
		return err
	case r.Tunnel(method):
		r.Persistent = false
	case method == "HEAD" || status < 200:
	case (status == 204 || status == 304) && f.chunked:
		r.Stray = Body{state: chunkSize}
	case status == 204:
		r.Stray = sized(f.length)
	case status == 304: // its length is that of the response which the caller has
	case f.chunked:
		r.Body, r.Persistent = Body{state: chunkSize}, r.Persistent && !f.sized && !r.http10
	case f.sized && f.codings == 0:
		r.Body = sized(f.length)
	default:
		r.Body, r.Persistent = Body{state: untilClose}, false
	}
	return nil
}

// Tunnel reports whether the connection carries another protocol after this head.
func (r *Response) Tunnel(method string) bool {
	return r.Status == 101 || method == "CONNECT" && r.Status/100 == 2
}

// Interim reports whether another response to the same request follows.
func (r *Response) Interim() bool { return r.Status < 200 && r.Status != 101 }

// HTTP10 reports whether the sender speaks HTTP/1.0.
func (h *Head) HTTP10() bool { return h.http10 }

func (h *Head) parseVersion(version string) bool {
	h.http10 = version == "HTTP/1.0"
	return h.http10 || version == "HTTP/1.1"
}

func validTarget(target string) bool {
	for i := range len(target) {
		if target[i] <= ' ' || target[i] == 0x7f {
			return false
		}
	}
	return target != ""
}

// cutLine returns the first line without its ending.
func cutLine(text string, strict bool) (line, rest string, err error) {
	line, rest, _ = strings.Cut(text, "\n")
	line, hadCR := strings.CutSuffix(line, "\r")
	if strict && !hadCR {
		err = errBareLF
	}
	return line, rest, err
}

// MayBeResponse reports whether p could be the start of a response, so that it
// is worth waiting for the end of its head.
func MayBeResponse(p []byte) bool {
	const start = "HTTP/1."
	n := min(len(p), len(start))
	return string(p[:n]) == start[:n]
}
