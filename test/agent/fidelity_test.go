package agent_test

import (
	"io"
	"net/http/httputil"
	"strconv"
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// everyRule turns on whatever might tempt an agent to buffer or rewrite.
var everyRule = []string{"retry: {methods: [GET, POST]}", "timeouts: {response: 1m, total: 1m}", fallback("cache: {}, " + staticItems)}

func listenBehindEveryRule(t *testing.T) (*rig.Agent, *rawUpstream) {
	t.Helper()
	up := listen(t)
	return rig.Protect(t, up.Port, everyRule...), up
}

// wantChunked reads a chunked body, however it is cut up, and its trailers.
func (w *wire) wantChunked(body, trailers string) {
	w.t.Helper()
	got, err := io.ReadAll(httputil.NewChunkedReader(w.Reader))
	rig.Check(w.t, err)
	rig.Equal(w.t, "chunked body", string(got), body)
	w.want(trailers + "\r\n")
}

func TestMessagesArriveByteForByte(t *testing.T) {
	t.Parallel()
	a, up := listenBehindEveryRule(t)
	caller, server := connect(a, up, plainGET)
	server.pass(plainOK, caller)

	// One connection carries them all, so a message whose end is misjudged
	// spoils the next.
	for _, exchange := range []struct{ request, response string }{
		{
			head("GET / HTTP/1.1", "x-lower: 1", "hOsT: PAYMENTS:80", "X-Twice: a", "X-Empty:", "x-twice: b", "X-Tight:c", "X-Wide:  d\t", "X_Under: caf\xe9"),
			head("HTTP/1.1 200 Fine, Thanks", "set-cookie: a=1", "content-LENGTH: 2", "Set-Cookie: b=2") + "ok",
		},
		{head("GET //a/./b/../%2f%7E%zz;p?q=a+b&&c=|{}? HTTP/1.1", "Host: payments"), plainOK},
		{head("OPTIONS * HTTP/1.1", "Host: payments"), plainOK},
		{head("PROPFIND /dav HTTP/1.1", "Host: payments", "Content-Length: 4") + "body", head("HTTP/1.1 207 ", "Content-Length: 0")},
		{head("GET /search HTTP/1.1", "Host: payments", "Content-Length: 5") + "query", plainOK},
		{head("POST /bare HTTP/1.1", "Host: payments"), plainOK},
		{head("HEAD / HTTP/1.1", "Host: payments"), head("HTTP/1.1 200 OK", "Content-Length: 1000")},
		{head("HEAD / HTTP/1.1", "Host: payments"), head("HTTP/1.1 200 OK", "Transfer-Encoding: chunked")},
		{plainGET, head("HTTP/1.1 204 No Content")},
		{plainGET, head("HTTP/1.1 304 Not Modified", "Content-Length: 1000")},
		{plainGET, head("HTTP/1.1 302 Found", "Location: http://payments/next", "Content-Length: 0")},
		{plainGET, head("HTTP/1.1 200 OK", "Content-Encoding: gzip", "Content-Length: 7") + "not-zip"},
		{
			head("GET / HTTP/1.1", "Host: payments", "Cookie: "+strings.Repeat("c", 120*rig.KiB)),
			head("HTTP/1.1 200 OK", "Content-Length: 0", "X-Big: "+strings.Repeat("b", 120*rig.KiB)),
		},
	} {
		caller.pass(exchange.request, server)
		server.pass(exchange.response, caller)
	}
}

func TestLargeBodyEndsExactlyWhereItsLengthSays(t *testing.T) {
	t.Parallel()
	const size = 3*rig.MiB + 1
	payload, err := io.ReadAll(rig.Payload(size))
	rig.Check(t, err)
	sized := func(startLine string) string {
		return head(startLine, "Host: payments", "Content-Length: "+strconv.Itoa(size))
	}
	up := listen(t)
	a := rig.Protect(t, up.Port, patient) // no rule that reads bodies, so they may bypass the agent's memory

	caller, server := connect(a, up, sized("POST / HTTP/1.1"))
	caller.offer(string(payload) + plainGET)
	server.want(string(payload))
	server.offer(sized("HTTP/1.1 200 OK") + string(payload))
	caller.want(sized("HTTP/1.1 200 OK") + string(payload))

	// A caller that leaves midway must leave nothing for the next.
	server.want(plainGET)
	server.offer(sized("HTTP/1.1 200 OK") + strings.Repeat("x", size-1))
	caller.readHead()
	caller.reset()
	server.wantClosed()

	caller, server = connect(a, up, plainGET)
	server.offer(sized("HTTP/1.1 200 OK") + string(payload))
	caller.want(sized("HTTP/1.1 200 OK") + string(payload))
}

// linkerd2#15199
func TestChunkedTrailersArriveWhole(t *testing.T) {
	t.Parallel()
	trailers := "x-sum: 1\r\nX-Undeclared: " + strings.Repeat("t", 16*rig.KiB) + "\r\n"
	body := "2\r\nhe\r\n3;note=x\r\nllo\r\n0\r\n" + trailers + "\r\n"
	a, up := listenBehindEveryRule(t)

	caller, server := connect(a, up, head("POST / HTTP/1.1", "Host: payments", "TE: trailers", "Trailer: x-sum", "Transfer-Encoding: chunked"))
	caller.send(body)
	server.wantChunked("hello", trailers)

	server.pass(head("HTTP/1.1 200 OK", "Trailer: x-sum", "Transfer-Encoding: chunked"), caller)
	server.send(body)
	caller.wantChunked("hello", trailers)
}

func TestInterimResponsesArriveAtOnce(t *testing.T) {
	t.Parallel()
	a, up := listenBehindEveryRule(t)
	caller, server := connect(a, up, plainGET)
	server.pass(head("HTTP/1.1 102 Processing"), caller)
	server.pass(head("HTTP/1.1 103 Early Hints", "link: </a.css>; rel=preload"), caller)
	server.pass(plainOK, caller)
}

var expectContinue = head("POST / HTTP/1.1", "Host: payments", "Expect: 100-continue", "Content-Length: 5")

func TestUpstreamDecidesOnExpectContinue(t *testing.T) {
	t.Parallel()
	a, up := listenBehindEveryRule(t)
	caller, server := connect(a, up, expectContinue)
	server.pass(head("HTTP/1.1 100 Go Ahead"), caller)
	caller.pass("order", server)
	server.pass(plainOK, caller)

	caller.pass(expectContinue, server)
	server.send(head("HTTP/1.1 413 Too Large", "Content-Length: 0"))
	caller.wantResponse(413)
	server.wantClosed() // it still expects five bytes, so it can serve nobody else
}

func TestHTTP10PassesThrough(t *testing.T) {
	t.Parallel()
	a, up := listenBehindEveryRule(t)
	keepAlive := head("GET / HTTP/1.0", "Connection: keep-alive")
	caller, server := connect(a, up, keepAlive)
	server.pass(head("HTTP/1.0 200 OK", "Connection: keep-alive", "Content-Length: 2")+"ok", caller)

	caller.pass(head("GET /last HTTP/1.0"), server)
	server.pass(head("HTTP/1.0 200 OK", "Content-Length: 2")+"ok", caller)
	caller.wantEOF()
}

func TestConnectionCloseIsHonoured(t *testing.T) {
	t.Parallel()
	caller := dial(t, rig.Protect(t, rig.Serve(t, healthy).Port).Local)
	caller.send(head("GET / HTTP/1.1", "Host: payments", "Connection: close"))
	caller.wantResponse(200)
	caller.wantEOF()
}

// traefik#11458, traefik#12339
func TestResponseWithNoLengthAndNoTypeIsReadToItsClose(t *testing.T) {
	t.Parallel()
	a, up := listenBehindEveryRule(t)
	caller, server := connect(a, up, plainGET)
	server.pass(head("HTTP/1.1 200 OK")+"<html>", caller)
	server.pass("</html>", caller)
	server.close()
	caller.wantEOF()
	a.AwaitMetric(successes, 1)
}

// traefik#13568
func TestBodyCutShortNeverEndsCleanly(t *testing.T) {
	t.Parallel()
	a, up := listenBehindEveryRule(t)

	caller, server := connect(a, up, plainGET)
	server.pass(head("HTTP/1.1 200 OK", "Transfer-Encoding: chunked")+"4\r\nhalf\r\n", caller)
	server.close()
	caller.wantClosed()

	// With no length, only a reset can tell the caller that more was due.
	caller, server = connect(a, up, plainGET)
	server.pass(head("HTTP/1.1 200 OK")+"half", caller)
	server.reset()
	if text, clean := caller.rest(); clean || text != "" {
		t.Errorf("after the upstream's reset the caller read %q, clean=%t; want a reset", text, clean)
	}
	a.AwaitMetric(failures, 2)
}

func TestUploadCutShortNeverEndsCleanly(t *testing.T) {
	t.Parallel()
	a, up := listenBehindEveryRule(t)
	caller, server := connect(a, up, head("POST / HTTP/1.1", "Host: payments", "Transfer-Encoding: chunked")+"4\r\nhalf\r\n")
	caller.close()
	server.wantClosed()
	a.AwaitMetric(neutrals, 1)
	a.AwaitMetric(retries, 0)
}

func TestBodiesFlowBothWaysAtOnce(t *testing.T) {
	t.Parallel()
	a, up := listenBehindEveryRule(t)
	caller, server := connect(a, up, head("POST / HTTP/1.1", "Host: payments", "Transfer-Encoding: chunked"))
	server.pass(head("HTTP/1.1 200 OK", "Transfer-Encoding: chunked"), caller)
	for range 3 {
		caller.pass("4\r\nping\r\n", server)
		server.pass("4\r\npong\r\n", caller)
	}
	caller.pass("0\r\n\r\n", server)
	server.pass("0\r\n\r\n", caller)

	caller.pass(plainGET, server)
	server.pass(plainOK, caller)
}

func TestCallerThatHalfClosesStillGetsItsAnswer(t *testing.T) {
	t.Parallel()
	a, up := listenBehindEveryRule(t)
	caller := dial(t, a.Local)
	caller.send(plainGET)
	caller.closeWrite()

	server := up.accept()
	server.want(plainGET)
	server.wantEOF()
	server.pass(plainOK, caller)
	caller.wantEOF()
}

func TestEarlyAnswerReachesACallerThatIsStillSending(t *testing.T) {
	t.Parallel()
	up := listen(t)
	caller, server := connect(rig.Protect(t, up.Port), up, head("POST / HTTP/1.1", "Host: payments", "Content-Length: 33554432"))
	caller.offer(strings.Repeat("x", 32*rig.MiB))
	server.want("x")
	server.send(head("HTTP/1.1 413 Too Large", "Content-Length: 0"))
	caller.wantResponse(413)
}

func TestPipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	t.Parallel()
	caller := dial(t, rig.Protect(t, rig.Serve(t, statusFromPath).Port, quickRetry).Local)
	caller.send(head("GET /503 HTTP/1.1", "Host: payments") +
		head("POST /201 HTTP/1.1", "Host: payments", "Content-Length: 5") + "order" +
		"\r\n" + // RFC 9112, 2.2: an empty line before a request is ignored
		head("GET /404 HTTP/1.1", "Host: payments"))
	for _, status := range []int{503, 201, 404} {
		caller.wantResponse(status)
	}
}

func TestRequestThatComesAByteAtATimeIsUnderstood(t *testing.T) {
	t.Parallel()
	caller := dial(t, rig.Protect(t, rig.Serve(t, unavailable).Port, quickRetry).Local)
	caller.trickle(plainGET)
	rig.Equal(t, "attempts", caller.wantResponse(503).Get(attempts), "3")
}

func TestConnectionThatCarriedACredentialIsNeverShared(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"NTLM", "negotiate"} {
		a, up := listenBehindEveryRule(t)
		owner, authenticated := connect(a, up, head("GET / HTTP/1.1", "Host: payments", "Authorization: "+scheme+" TlRMTVNTUAAB"))
		authenticated.pass(head("HTTP/1.1 401 Unauthorized", "WWW-Authenticate: "+scheme+" TlRMTVNTUAAC", "Content-Length: 0"), owner)

		stranger, other := connect(a, up, plainGET)
		other.pass(plainOK, stranger)

		owner.pass(plainGET, authenticated)
		authenticated.pass(plainOK, owner)
		owner.close()
		authenticated.wantClosed()
	}
}
