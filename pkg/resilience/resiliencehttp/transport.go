// Package resiliencehttp applies a resilience.Guard to an http.Client, with the
// rules that the agent applies to HTTP.
package resiliencehttp

import (
	"cmp"
	"mime"
	"net/http"

	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/classify"
	"github.com/breakwater-dev/breakwater/internal/outcome"
	"github.com/breakwater-dev/breakwater/pkg/resilience"
)

// Transport is an http.RoundTripper for calls to one dependency.
//
// A call that has no response ends with a *resilience.Error. When retries end
// on a bad response, that is returned. A call holds its bulkhead place until its
// body is read or closed. A request that was sent is retried only if it has no
// body or has GetBody, which http.NewRequest sets for bodies in memory.
type Transport struct {
	Guard *resilience.Guard
	// Base makes the attempts. Nil is http.DefaultTransport.
	Base http.RoundTripper
	// Rules sort requests and responses. Nil is classify.Default.
	Rules *classify.Rules
}

var defaultRules = classify.Default()

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	x := &exchange{base: cmp.Or(t.Base, http.DefaultTransport), rules: cmp.Or(t.Rules, &defaultRules), request: request}
	guard, method := t.Guard.Executor(), cmp.Or(request.Method, http.MethodGet)
	subject := breaker.Subject{Address: request.URL.Host, Target: request.URL.RequestURI()}
	subject.Operation = guard.Operations.HTTP(method, subject.Target)
	guard.Prepare(request.Context(), &x.call, subject, x.rules.Idempotent(method, request.Header.Get))
	err := guard.Run(request.Context(), &x.call, x)
	x.upload.release(request)
	if err != nil {
		x.dropAnswer()
		return nil, err
	}

	response, call := x.response, &x.call
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	switch {
	case response.StatusCode == http.StatusSwitchingProtocols:
		call.Establish()
		x.watch.cancel(nil) // the connection is the caller's now
		return response, nil
	case response.Body == http.NoBody:
		call.End(call.Result())
		x.watch.cancel(nil)
		return response, nil
	case mediaType == classify.EventStream && call.Result().Outcome == outcome.Success:
		call.Establish()
	default:
		call.BeginBody(response.ContentLength >= 0)
	}
	response.Body = newResponseBody(response.Body, x.watch)
	return response, nil
}

// CloseIdleConnections passes the call of an http.Client on to Base.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.Base}).CloseIdleConnections()
}
