package agent_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// The calls here have no deadline, and the policy no rules. They run side by side,
// since each takes as long as a built-in timeout.
func TestOnlyAGRPCMethodThatHasProvedUnaryGetsTheBuiltInTimeouts(t *testing.T) {
	t.Parallel()
	const pastTotal = 16 * time.Second
	unary, stream := grpcReply(grpcOK, "one"), grpcReply(grpcOK, "one", "two")
	headersOnly := func(then http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/grpc")
			begin("", then)(w, r)
		}
	}
	late := func(w http.ResponseWriter, r *http.Request) {
		rig.Sleep(r.Context(), pastTotal)
		unary(w, r)
	}
	slowMessage := headersOnly(func(w http.ResponseWriter, r *http.Request) {
		for _, b := range []byte(message(strings.Repeat(".", 27))) {
			flush(w, string(rune(b)))
			time.Sleep(pastTotal / 32)
		}
		grpcReply(grpcOK)(w, r)
	})

	tests := []struct {
		name string
		// first answers the first call, and unaryCalls follow it.
		first      http.HandlerFunc
		unaryCalls int
		then       http.HandlerFunc
		timesOut   bool
	}{
		{name: "a hang", first: unary, unaryCalls: 19, then: hang, timesOut: true},
		{name: "a hang after the headers", first: unary, unaryCalls: 19, then: headersOnly(hang), timesOut: true},
		{name: "a message that arrives slowly", first: unary, unaryCalls: 19, then: slowMessage},
		{name: "too few calls", first: unary, unaryCalls: 18, then: late},
		{name: "once a stream", first: stream, unaryCalls: 30, then: late},
		{name: "once no message", first: grpcReply(grpcOK), unaryCalls: 30, then: late},
	}
	answers := make([]chan *rig.Answer, len(tests))
	for i, test := range tests {
		up := serveChangeable(t, test.first)
		a := rig.Protect(t, up.Port)
		c := a.Caller(rig.H2C)
		callGRPC(c).WantGRPCStatus(grpcOK)
		up.become(unary)
		for range test.unaryCalls {
			callGRPC(c).WantGRPCStatus(grpcOK)
		}
		up.become(test.then)
		request := grpcRequest(c)
		answers[i] = make(chan *rig.Answer, 1)
		go func() { answers[i] <- c.Do(request) }()
	}
	for i, test := range tests {
		answer := <-answers[i]
		t.Log(test.name) // for the failures that follow
		if test.timesOut {
			answer.WantTook(10*time.Second, rig.Patience)
			rig.Equal(t, test.name+": error", answer.Header.Get("Breakwater-Error")+answer.Trailer.Get("Breakwater-Error"), "timeout")
			rig.Equal(t, test.name+": status", answer.Header.Get("Grpc-Status")+answer.Trailer.Get("Grpc-Status"), "4")
		} else {
			answer.WantGRPCStatus(grpcOK).WantTook(pastTotal, time.Minute)
		}
	}
}

func TestGRPCMethodWhoseCallerHasStreamedGetsNoBuiltInTimeouts(t *testing.T) {
	t.Parallel()
	up := serveChangeable(t, trailersOnly(grpcNotFound))
	c := rig.Protect(t, up.Port).Caller(rig.H2C)
	c.Do(c.Request("POST", grpcMethod, strings.NewReader(message("one")+message("two")), grpcHeaders...)).WantGRPCStatus(grpcNotFound)
	up.become(grpcReply(grpcOK, "one"))
	for range 30 {
		callGRPC(c).WantGRPCStatus(grpcOK)
	}
	up.become(func(w http.ResponseWriter, r *http.Request) {
		rig.Sleep(r.Context(), 11*time.Second)
		grpcReply(grpcOK, "late")(w, r)
	})
	callGRPC(c).WantGRPCStatus(grpcOK)
}

func TestGRPCMethodThatSeemedUnaryIsNotTimedWhileItsCallerIsSending(t *testing.T) {
	t.Parallel()
	up := serveChangeable(t, grpcReply(grpcOK, "one"))
	c := rig.Protect(t, up.Port).Caller(rig.H2C)
	for range 20 {
		callGRPC(c).WantGRPCStatus(grpcOK)
	}
	up.become(echo("application/grpc"))
	requests, send := io.Pipe()
	defer send.Close()
	body := c.Open(c.Request("POST", grpcMethod, requests, grpcHeaders...))
	time.Sleep(11 * time.Second)
	_, err := io.WriteString(send, message("tick"))
	rig.Check(t, err)
	wantText(t, body, message("tick"))
}
