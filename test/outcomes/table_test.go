// Package outcomes_test plays one table of faults to the agent and to every adapter of
// the Go library, over real sockets, so that they cannot drift apart.
package outcomes_test

import (
	"time"

	"github.com/breakwater-dev/breakwater/pkg/resilience"
)

// row is a fault, and what must come of it.
type row struct {
	name     string
	timeouts resilience.Timeouts
	// before, unless nil, sets the scene.
	before func(*stage)
	call   call
	// calls is how many are under way together, if more than one.
	calls  int
	server behaviour
	want   result
	except []exception
}

// result is what came of a row's calls.
type result struct {
	ending
	attempts int
	verdict  verdict
	// hang says that three such calls open an Adaptive breaker, which takes twenty failures.
	hang bool
}

// ending is what the caller got: the server's status, or else the cause of an error.
// A gRPC code is given as the HTTP status that it stands for.
type ending struct {
	status int
	cause  resilience.Cause
}

func status(code int) ending               { return ending{status: code} }
func failed(cause resilience.Cause) ending { return ending{cause: cause} }

// verdict is how many failures a Classic breaker counted, or success.
type verdict int

const (
	success verdict = -1
	neutral verdict = 0
	failure verdict = 1
	// stillOpen is for a breaker that lets no call through.
	stillOpen verdict = failuresToOpen - 1
)

// exception says why some subjects have another result, or none if the row does not apply.
type exception struct {
	subjects kind
	why      string
	want     *result
}

const (
	// timeout is long enough for anything that is not meant to time out.
	timeout = 2 * time.Second
	// late is well past the time after which a caller who gives up has met a hang.
	late = 3 * time.Second
)

var (
	doHasNoBody     = exception{do, "Do does not see a request's body", nil}
	doHasNoStreams  = exception{do, "a function has one result", nil}
	doHasNoThrottle = exception{do, "a function cannot ask for a delay, or be neutral", nil}
	channelNotReady = exception{agentGRPC, "the channel is not ready, so no call reaches the agent", nil}
	grpcHasNo1xx    = exception{anyGRPC, "gRPC has no interim responses", nil}
)

func doCannotTell(attempts int, v verdict) exception {
	return exception{do, "Do cannot tell what an error means", &result{ending: failed(resilience.Failed), attempts: attempts, verdict: v}}
}

func lostAfterHeaders(attempts int, v verdict) exception {
	return exception{libraryGRPC, "after headers, grpc-go reports a lost connection just as it does the server's own Unavailable",
		&result{ending: status(503), attempts: attempts, verdict: v}}
}

var table = []row{
	// Answers
	{name: "success", server: answers(200), want: result{ending: status(200), attempts: 1, verdict: success}},
	{name: "404", server: answers(404), want: result{ending: status(404), attempts: 1, verdict: success}},
	{
		name: "500", server: answers(500), want: result{ending: status(500), attempts: 1, verdict: failure},
		except: []exception{doCannotTell(3, failure)},
	},
	{
		name: "503", server: answers(503), want: result{ending: status(503), attempts: 3, verdict: failure},
		except: []exception{doCannotTell(3, failure)},
	},
	{name: "503 once", server: once(answers(503)), want: result{ending: status(200), attempts: 2, verdict: success}},
	{
		name: "503 to a write", call: call{write: true}, server: answers(503), want: result{ending: status(503), attempts: 1, verdict: failure},
		except: []exception{doCannotTell(1, failure)},
	},
	{
		name: "503 to a stream", call: call{stream: true}, server: answers(503), want: result{ending: status(503), attempts: 3, verdict: failure},
		except: []exception{doHasNoStreams, {libraryGRPC, "the interceptor keeps no messages to send again", &result{ending: status(503), attempts: 1, verdict: failure}}},
	},
	{
		name: "429 with a short Retry-After", server: throttlesOnce(429, time.Second), want: result{ending: status(200), attempts: 2, verdict: success},
		except: []exception{doHasNoThrottle, {anyGRPC, "ResourceExhausted is not retried", &result{ending: status(429), attempts: 1, verdict: neutral}}},
	},
	{
		name: "429 with a long Retry-After", server: throttlesOnce(429, 5*time.Second), want: result{ending: status(429), attempts: 1, verdict: neutral},
		except: []exception{doHasNoThrottle},
	},
	{
		name: "503 with a short Retry-After", server: throttlesOnce(503, time.Second), want: result{ending: status(200), attempts: 2, verdict: success},
		except: []exception{doHasNoThrottle},
	},
	{
		name: "503 with a long Retry-After", server: throttlesOnce(503, 5*time.Second), want: result{ending: status(503), attempts: 1, verdict: failure},
		except: []exception{doHasNoThrottle},
	},

	// Connections
	{
		name: "refused dial for a write", before: stopServer, call: call{write: true},
		want:   result{ending: failed(resilience.ConnectFailed), attempts: 3, verdict: failure},
		except: []exception{channelNotReady},
	},
	{
		name: "refused dial for a stream", before: stopServer, call: call{write: true, stream: true},
		want:   result{ending: failed(resilience.ConnectFailed), attempts: 3, verdict: failure},
		except: []exception{doHasNoStreams, channelNotReady},
	},
	{
		name: "reset before the answer", server: dropsConnections, want: result{ending: failed(resilience.UpstreamReset), attempts: 3, verdict: failure},
		except: []exception{doCannotTell(3, failure)},
	},
	{
		name: "reset before the answer to a write", call: call{write: true}, server: dropsConnections,
		want:   result{ending: failed(resilience.UpstreamReset), attempts: 1, verdict: failure},
		except: []exception{doCannotTell(1, failure)},
	},
	{
		name: "reset within the answer", call: call{stream: true}, server: sendsHead(dropsConnections),
		want:   result{ending: failed(resilience.UpstreamReset), attempts: 1, verdict: failure},
		except: []exception{doHasNoStreams, lostAfterHeaders(1, failure)},
	},
	{
		name: "reset after a stream's first message", call: call{stream: true}, server: sendsMessage(dropsConnections),
		want:   result{ending: failed(resilience.UpstreamReset), attempts: 1, verdict: success},
		except: []exception{doHasNoStreams, lostAfterHeaders(1, success)},
	},
	{
		name: "lost connection with five calls", call: call{write: true}, calls: 5, server: together(5, dropsConnections),
		want: result{ending: failed(resilience.UpstreamReset), attempts: 5, verdict: failure},
		except: []exception{doCannotTell(5, 5*failure),
			{anyHTTP1, "each call has a connection of its own", &result{ending: failed(resilience.UpstreamReset), attempts: 5, verdict: 5 * failure}}},
	},
	{
		name: "lost connection with five streams", call: call{write: true, stream: true}, calls: 5, server: together(5, dropsConnections),
		want:   result{ending: failed(resilience.UpstreamReset), attempts: 5, verdict: failure},
		except: []exception{doHasNoStreams, {anyHTTP1, "each stream has a connection of its own", nil}},
	},
	{
		name: "five calls aborted one by one", call: call{write: true}, calls: 5, server: together(5, aborts),
		want:   result{ending: failed(resilience.UpstreamReset), attempts: 5, verdict: 5 * failure},
		except: []exception{doCannotTell(5, 5*failure), {anyGRPC, "a handler of grpc-go cannot reset its stream", nil}},
	},

	// Silence
	{
		name: "hang", timeouts: resilience.Timeouts{Response: timeout}, server: hangs,
		want: result{ending: failed(resilience.Timeout), attempts: 3, verdict: failure, hang: true},
	},
	{
		name: "hang of a write", timeouts: resilience.Timeouts{Response: timeout}, call: call{write: true}, server: hangs,
		want: result{ending: failed(resilience.Timeout), attempts: 1, verdict: failure, hang: true},
	},
	{
		name: "hang within the answer", timeouts: resilience.Timeouts{Idle: timeout}, call: call{stream: true}, server: sendsHead(hangs),
		want:   result{ending: failed(resilience.Timeout), attempts: 1, verdict: failure, hang: true},
		except: []exception{doHasNoStreams, {libraryGRPC, "a stream has no timeout but its context's", nil}},
	},
	{
		name: "interim responses", timeouts: resilience.Timeouts{Response: timeout}, server: informsFor(2 * timeout),
		want:   result{ending: status(200), attempts: 1, verdict: success},
		except: []exception{grpcHasNo1xx, {do, "Do does not see them", nil}},
	},

	// Callers who give up
	{
		name: "caller gives up early", call: call{giveUp: time.Nanosecond}, server: hangs,
		want: result{ending: failed(resilience.Cancelled), attempts: 1, verdict: neutral},
	},
	{
		name: "caller gives up late", call: call{giveUp: late}, server: hangs,
		want: result{ending: failed(resilience.Cancelled), attempts: 1, verdict: neutral, hang: true},
	},
	{
		name: "caller gives up within the answer", call: call{stream: true, giveUp: late}, server: sendsHead(hangs),
		want:   result{ending: failed(resilience.Cancelled), attempts: 1, verdict: neutral},
		except: []exception{doHasNoStreams},
	},
	{
		name: "caller's deadline", call: call{deadline: late}, server: hangs,
		want: result{ending: failed(resilience.Cancelled), attempts: 1, verdict: neutral, hang: true},
		except: []exception{{anyGRPC, "the server is told the deadline, and has missed it",
			&result{ending: failed(resilience.Timeout), attempts: 1, verdict: failure, hang: true}}},
	},

	// Request bodies
	{
		name: "stalled request body", timeouts: resilience.Timeouts{Response: timeout, Idle: late}, call: call{write: true, body: stalls}, server: hangs,
		want:   result{ending: failed(resilience.Timeout), attempts: 1, verdict: neutral},
		except: []exception{doHasNoBody, {libraryGRPC, "only a stream can stall, and that has no timeout but its context's", nil}},
	},
	{
		name: "stalled request body, after the answer began", timeouts: resilience.Timeouts{Idle: timeout}, call: call{write: true, body: stalls}, server: sendsHead(hangs),
		want:   result{ending: failed(resilience.Timeout), attempts: 1, verdict: neutral},
		except: []exception{doHasNoBody, {libraryGRPC, "only a stream can stall, and that has no timeout but its context's", nil}},
	},
	{
		name: "caller gives up late on its own stalled body", call: call{write: true, body: stalls, giveUp: late}, server: hangs,
		want:   result{ending: failed(resilience.Cancelled), attempts: 1, verdict: neutral},
		except: []exception{doHasNoBody},
	},
	{
		name: "pause after Expect", timeouts: resilience.Timeouts{Response: timeout}, call: call{write: true, body: expectsContinue}, server: after(2*timeout, answers(200)),
		want:   result{ending: status(200), attempts: 1, verdict: success},
		except: []exception{doHasNoBody, grpcHasNo1xx},
	},
	{
		name: "upload that is read slowly", timeouts: resilience.Timeouts{Response: timeout}, call: call{write: true, body: large}, server: readsSlowly,
		want: result{ending: status(200), attempts: 1, verdict: success},
		except: []exception{doHasNoBody, {anyGRPC, "grpc-go takes a whole message at once", nil},
			{libraryH2C, "net/http hides the server's window, and the last megabyte in it", nil}},
	},
	{
		name: "upload that is never read", timeouts: resilience.Timeouts{Response: timeout, Idle: timeout}, call: call{write: true, body: large}, server: neverReads,
		want:   result{ending: failed(resilience.Timeout), attempts: 1, verdict: failure, hang: true},
		except: []exception{doHasNoBody, {anyGRPC, "grpc-go takes a whole message at once", nil}},
	},

	// Rejections
	{name: "open breaker", before: openBreaker, want: result{ending: failed(resilience.CircuitOpen), verdict: stillOpen}},
	{
		name: "open breaker and a stream", before: openBreaker, call: call{stream: true}, want: result{ending: failed(resilience.CircuitOpen), verdict: stillOpen},
		except: []exception{doHasNoStreams},
	},
	{name: "full bulkhead", before: holdOnlyPlace(call{}, hangs), want: result{ending: failed(resilience.BulkheadFull), verdict: neutral}},
	{
		name: "stream holds its place until a message", before: holdOnlyPlace(call{write: true, stream: true}, sendsHead(hangs)),
		want:   result{ending: failed(resilience.BulkheadFull), verdict: neutral},
		except: []exception{doHasNoStreams},
	},
	{
		name: "stream's first message frees its place", before: holdOnlyPlace(call{write: true, stream: true}, sendsMessage(hangs)), server: answers(200),
		want:   result{ending: status(200), attempts: 1, verdict: success},
		except: []exception{doHasNoStreams},
	},
}
