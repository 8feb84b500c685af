package agent_test

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// These tests speak gRPC by hand, to see each header and trailer. Real gRPC
// clients and servers are in test/interop.

const (
	grpcOK                = 0
	grpcUnknown           = 2
	grpcDeadlineExceeded  = 4
	grpcNotFound          = 5
	grpcResourceExhausted = 8
	grpcUnimplemented     = 12
	grpcInternal          = 13
	grpcUnavailable       = 14
	grpcDataLoss          = 15

	grpcMethod     = "/shop.Payments/Quote"
	idempotentGRPC = "routes: [{name: quote, match: {pathPrefix: " + grpcMethod + "}, idempotent: true}]"
)

var grpcHeaders = []string{"Content-Type: application/grpc+proto", "Te: trailers"}

// message frames an uncompressed gRPC message.
func message(text string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(text)))) + text
}

func grpcRequest(c *rig.Caller, headers ...string) *http.Request {
	req := c.Request("POST", grpcMethod, strings.NewReader(message("request")), append(headers, grpcHeaders...)...)
	req.ContentLength = -1
	return req
}

func callGRPC(c *rig.Caller, headers ...string) *rig.Answer { return c.Do(grpcRequest(c, headers...)) }

// grpcReply sends headers, then the messages, then code in the trailers.
func grpcReply(code int, messages ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/grpc")
		flush(w, "")
		for _, text := range messages {
			flush(w, message(text))
		}
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", strconv.Itoa(code))
	}
}

func trailersOnly(code int) http.HandlerFunc {
	return reply(200, "", "Content-Type: application/grpc", fmt.Sprint("Grpc-Status: ", code))
}

func TestGRPCIsRetriedOnlyWithAnOptIn(t *testing.T) {
	t.Parallel()
	up := serveChangeable(t, trailersOnly(grpcUnavailable))
	a := rig.Protect(t, up.Port, quickRetry)
	c := a.Caller(rig.H2C)
	callGRPC(c).WantGRPCStatus(grpcUnavailable).WantHeader("Grpc-Status", "14").WantHeader(retrySkipped, "not-idempotent")
	up.WantCalls(1)

	a.SetRules(quickRetry, idempotentGRPC)
	callGRPC(c).WantGRPCStatus(grpcUnavailable).WantHeader(attempts, "3")
	up.become(trailersOnly(grpcInternal))
	callGRPC(c).WantGRPCStatus(grpcInternal).WantHeader(attempts, "").WantHeader(retrySkipped, "")

	a.SetRules("retry: {initialDelay: 1ms, grpcCodes: [Internal]}", idempotentGRPC)
	up.become(inTurn(grpcReply(grpcOK, "quote"), trailersOnly(grpcInternal)))
	callGRPC(c).WantGRPCStatus(grpcOK) // which starts the retries again
	callGRPC(c).WantGRPCStatus(grpcInternal).WantHeader(attempts, "3")
}

// linkerd2#7701
func TestGRPCFailureInTrailersIsRetriedUnlessAMessageCameFirst(t *testing.T) {
	t.Parallel()
	handler, digests := recordBodies(inTurn(grpcReply(grpcUnavailable), grpcReply(grpcOK, "quote"), grpcReply(grpcUnavailable, "partial")))
	up := rig.Serve(t, handler)
	a := rig.Protect(t, up.Port, quickRetry, idempotentGRPC)
	c := a.Caller(rig.H2C)

	callGRPC(c).WantGRPCStatus(grpcOK).WantBody(message("quote")).WantHeader(attempts, "2")
	a.AwaitMetric(retries, 1)
	rig.Equal(t, "the replayed request", rig.Receive(t, "an attempt", digests), rig.Receive(t, "an attempt", digests))

	callGRPC(c).WantGRPCStatus(grpcUnavailable).WantBody(message("partial"))
	a.AwaitMetric(failures, 1)
	up.WantCalls(3)
}

func TestGRPCCodesAreJudgedAsDocumented(t *testing.T) {
	t.Parallel()
	up := serveChangeable(t, healthy)
	a := rig.Protect(t, up.Port, noBreaker)
	c := a.Caller(rig.H2C)
	for outcome, codes := range map[string][]int{
		failures:  {grpcUnavailable, grpcDeadlineExceeded, grpcInternal, grpcUnknown, grpcDataLoss},
		neutrals:  {grpcResourceExhausted},
		successes: {grpcOK, grpcNotFound, grpcUnimplemented},
	} {
		for _, code := range codes {
			up.become(inTurn(trailersOnly(code), grpcReply(code, "message")))
			callGRPC(c).WantGRPCStatus(code)
			callGRPC(c).WantGRPCStatus(code)
		}
		a.AwaitMetric(outcome, 2*len(codes))
	}

	a.SetRules("circuitBreaker: {consecutiveFailures: 1, failureGrpcCodes: [NotFound]}")
	up.become(trailersOnly(grpcNotFound))
	callGRPC(c).WantGRPCStatus(grpcNotFound)
	a.AwaitBreaker(open)
}

// linkerd2#15199
func TestLargeGRPCTrailersArriveWhole(t *testing.T) {
	t.Parallel()
	details := strings.Repeat("d", 16*rig.KiB)
	up := rig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		grpcReply(grpcNotFound)(w, r)
		w.Header().Set(http.TrailerPrefix+"Grpc-Status-Details-Bin", details)
	})
	answer := callGRPC(rig.Protect(t, up.Port).Caller(rig.H2C)).WantGRPCStatus(grpcNotFound)
	if answer.Trailer.Get("Grpc-Status-Details-Bin") != details {
		t.Errorf("the details are missing or changed: %s", answer)
	}
}

func TestAgentsErrorsAreTrailersOnlyForGRPC(t *testing.T) {
	t.Parallel()
	up := serveDesk(t)
	a := rig.Protect(t, up.Port, noRetry, oneAtATime, "timeouts: {response: 200ms}", "circuitBreaker: {consecutiveFailures: 3}")
	c := a.Caller(rig.H2C)
	callGRPC(c).WantGRPCFailure(rig.Timeout, rig.MaybeSent)
	up.next()

	a.SetRules(noRetry, oneAtATime, "circuitBreaker: {consecutiveFailures: 3}")
	call := c.Begin(grpcRequest(c))
	request := up.next()
	callGRPC(c).WantGRPCFailure(rig.BulkheadFull, rig.NotSent)
	request.answer(hangUp)
	call.Answer().WantGRPCFailure(rig.UpstreamReset, rig.MaybeSent)

	a.AwaitMetric(slotsInUse, 0)
	up.Close()
	c = a.Caller(rig.H2C) // whose call cannot cross the close
	callGRPC(c).WantGRPCFailure(rig.ConnectFailed, rig.NotSent)
	a.AwaitBreaker(open)
	callGRPC(c).WantGRPCFailure(rig.CircuitOpen, rig.NotSent)
}

// connect-go reads the status only if the codec is the one that it asked for.
func TestAgentsGRPCErrorNamesTheCallersCodec(t *testing.T) {
	t.Parallel()
	c := rig.Protect(t, rig.FreePort(t), noRetry).Caller(rig.H2C)
	req := grpcRequest(c)
	req.Header.Set("Content-Type", "application/grpc+json")
	c.Do(req).WantGRPCFailure(rig.ConnectFailed, rig.NotSent).WantHeader("Content-Type", "application/grpc+json")
}

func grpcTimeout(t *testing.T, r *held) time.Duration {
	t.Helper()
	value := r.Header.Get("Grpc-Timeout")
	if len(value) < 2 || len(value) > 9 {
		t.Fatalf("grpc-timeout is %q, want one to eight digits and a unit", value)
	}
	units := map[byte]string{'H': "h", 'M': "m", 'S': "s", 'm': "ms", 'u': "us", 'n': "ns"}
	timeout, err := time.ParseDuration(value[:len(value)-1] + units[value[len(value)-1]])
	rig.Check(t, err)
	return timeout
}

func TestGRPCDeadlineIsPassedOnReduced(t *testing.T) {
	t.Parallel()
	up := serveDesk(t)
	c := rig.Protect(t, up.Port, idempotentGRPC, "retry: {initialDelay: 1s}").Caller(rig.H2C)
	c.Begin(grpcRequest(c, "Grpc-Timeout: 1M"))

	first := up.next()
	first.answer(trailersOnly(grpcUnavailable))
	before, after := grpcTimeout(t, first), grpcTimeout(t, up.next())
	if before > time.Minute || after > 59*time.Second || after < time.Minute-rig.Patience {
		t.Errorf("of the caller's minute, attempts a second apart were given %s and %s", before, after)
	}

	c.Begin(grpcRequest(c, "Grpc-Timeout: 99999999H")) // overflows nanoseconds
	if request := up.next(); strings.HasPrefix(request.Header.Get("Grpc-Timeout"), "-") {
		t.Errorf("the longest deadline became %s", request.Header.Get("Grpc-Timeout"))
	}
}

func TestGRPCDeadlineIsEnforced(t *testing.T) {
	t.Parallel()
	up := serveDesk(t)
	c := rig.Protect(t, up.Port).Caller(rig.H2C)
	callGRPC(c, "Grpc-Timeout: 1500m").WantGRPCFailure(rig.Timeout, rig.MaybeSent).WantTook(1500*ms, soon)
	rig.Receive(t, "the attempt to be cancelled", up.next().Context().Done())
}

func TestProfileAppliesToGRPC(t *testing.T) {
	t.Parallel()
	c := rig.Protect(t, rig.Serve(t, hang).Port, "profile: Internal").Caller(rig.H2C)
	callGRPC(c).WantGRPCFailure(rig.Timeout, rig.MaybeSent).WantTook(time.Second, soon)
}

func TestGRPCStreamCutShortNeverEndsWell(t *testing.T) {
	t.Parallel()
	up := rig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		begin(message("first"), hang)(w, r)
	})
	a := rig.Protect(t, up.Port)
	c := a.Caller(rig.H2C)
	body := c.Open(grpcRequest(c))
	wantText(t, body, message("first"))

	up.Close()
	if _, err := io.ReadAll(body); err == nil && body.Trailer("Grpc-Status") != strconv.Itoa(grpcUnavailable) {
		t.Errorf("the stream ended cleanly, with code %q", body.Trailer("Grpc-Status"))
	}
	a.AwaitMetric(failures, 1)
}

func TestStaticOnARouteAnswersGRPC(t *testing.T) {
	t.Parallel()
	up := rig.Serve(t, trailersOnly(grpcUnavailable))
	route := fmt.Sprintf("routes: [{name: quote, match: {pathPrefix: %s}, fallback: {static: {bodyBase64: %s}}}]",
		grpcMethod, base64.StdEncoding.EncodeToString([]byte("\x08\x2a")))
	callGRPC(rig.Protect(t, up.Port, route).Caller(rig.H2C)).
		WantGRPCStatus(grpcOK).WantBody(message("\x08\x2a")).WantHeader(degraded, "static")
}
