package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// idHeader carries a request's id, which is the same in each of its attempts.
const idHeader = "x-request-id"

// noAnswer is the status of a call that got none.
const noAnswer = 0

// request is what a call asks for, in any protocol.
type request struct {
	id int
	// operation is such as "orders/show".
	operation string
	// item is the record that is asked for, or zero.
	item int
}

// handler answers a request with an HTTP status. A client is one too.
type handler func(context.Context, request) int

// protocol is a server and a client. Both last until the stage is cleared.
type protocol struct {
	name    string
	serve   func(context.Context, *stage, handler) (rig.Port, error)
	connect func(*stage, rig.Port) (handler, error)
	// haproxy is what HAProxy's bind and server lines need for it.
	haproxy string
}

// overHTTP makes requests such as GET /orders/show/17, over HTTP/1.1.
var overHTTP = protocol{name: "http", serve: serveHTTP, connect: connectHTTP}

func serveHTTP(ctx context.Context, s *stage, handle handler) (rig.Port, error) {
	return s.serve(ctx, func(w http.ResponseWriter, r *http.Request) {
		// What is missing stays zero, as in a health check.
		segments := append(strings.Split(r.URL.Path, "/"), "", "")
		id, _ := strconv.Atoi(r.Header.Get(idHeader))
		item, _ := strconv.Atoi(segments[3])
		w.WriteHeader(handle(r.Context(), request{id: id, operation: segments[1] + "/" + segments[2], item: item}))
	})
}

func connectHTTP(s *stage, port rig.Port) (handler, error) {
	transport := &http.Transport{MaxIdleConnsPerHost: 1024}
	s.atEnd(transport.CloseIdleConnections)
	return func(ctx context.Context, r request) int {
		path := "/" + r.operation
		if r.item != 0 {
			path += fmt.Sprint("/", r.item)
		}
		get, _ := http.NewRequestWithContext(ctx, http.MethodGet, port.URL(path), nil) // the URL is well formed
		get.Header.Set(idHeader, strconv.Itoa(r.id))
		return send(transport, get)
	}, nil
}

// send returns the status of a whole response, or noAnswer.
func send(transport *http.Transport, request *http.Request) int {
	response, err := transport.RoundTrip(request)
	if err != nil {
		return noAnswer
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return noAnswer
	}
	return response.StatusCode
}
