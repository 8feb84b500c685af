//go:build linux

package main

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

// dependency answers as each request's query tells it to.
type dependency struct {
	mu       sync.Mutex
	arrivals map[string]int
	fault    remote.Misbehave
}

func (d *dependency) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// An absent parameter parses as zero.
	query := r.URL.Query()
	status, _ := strconv.Atoi(query.Get("status"))
	failures, _ := strconv.Atoi(query.Get("fail"))
	delay, _ := time.ParseDuration(query.Get("delay"))

	d.mu.Lock()
	if d.fault.Path == "" || d.fault.Path == r.URL.Path {
		status, delay = cmp.Or(status, d.fault.Status), cmp.Or(delay, d.fault.Delay)
	}
	d.mu.Unlock()
	if d.arrive(query.Get("id")) <= failures {
		status = http.StatusServiceUnavailable
	}

	select {
	case <-time.After(delay):
	case <-r.Context().Done():
	}
	var relayed remote.Outcome
	if url := query.Get("relay"); url != "" {
		relayed = callOnce(remote.Call{Method: r.Method, URL: url})
		status = cmp.Or(relayed.Status, http.StatusBadGateway)
	}
	w.Header().Set("Pod", podName)
	w.Header().Set("Seen-Host", r.Host)
	w.WriteHeader(cmp.Or(status, http.StatusOK))
	fmt.Fprintln(w, relayed.Err)
}

// arrive counts a request, and returns how many with its id have come.
func (d *dependency) arrive(id string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.arrivals[id]++
	return d.arrivals[id]
}

func (d *dependency) count(request remote.Arrivals) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.arrivals[request.ID], nil
}

func (d *dependency) misbehave(fault remote.Misbehave) (struct{}, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault = fault
	return struct{}{}, nil
}

func greet(conn *net.TCPConn) {
	fmt.Fprintln(conn, podName)
	_, _ = io.Copy(io.Discard, conn)
}
