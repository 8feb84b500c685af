package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

type health int32

const (
	healthy health = iota
	flaky
	reportsDown
)

// The routes of payments.
const quote, report = "/quote", "/report"

// payments is the dependency.
type payments struct {
	server   *httptest.Server
	port     rig.Port
	health   atomic.Int32
	requests atomic.Int64
}

func (p *payments) start() {
	p.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		nth := p.requests.Add(1)
		if now := health(p.health.Load()); now == reportsDown && r.URL.Path == report || now == flaky && nth%3 == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	p.port = rig.Port(netip.MustParseAddrPort(p.server.Listener.Addr().String()).Port())
}

func (p *payments) stop() { p.server.Close() }

func (p *payments) become(h health) { p.health.Store(int32(h)) }

// verdict is how a call went.
type verdict int

const (
	succeeded verdict = iota
	saved             // by a retry
	failed
	rejected // by the open breaker
)

// call is one call as the app and payments saw it.
type call struct {
	path    string
	verdict verdict
	status  int
	ended   time.Time
	took    time.Duration
	// mark is what the agent added to the response, if anything.
	mark string
	// requests is how many reached payments.
	requests int
}

type calls []call

func (cs calls) count(v verdict) (n int) {
	for _, c := range cs {
		if c.verdict == v {
			n++
		}
	}
	return n
}

// requests returns how many reached payments for the calls with a verdict.
func (cs calls) requests(v verdict) (n int) {
	for _, c := range cs {
		if c.verdict == v {
			n += c.requests
		}
	}
	return n
}

// call gets path from port, which is payments' own or the agent's.
func (p *payments) call(ctx context.Context, port rig.Port, path string) (call, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, port.URL(path), nil)
	if err != nil {
		return call{}, err
	}
	before, begun := p.requests.Load(), time.Now()
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return call{}, fmt.Errorf("call payments: %w", err)
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)

	c := call{path: path, verdict: failed, status: resp.StatusCode, ended: time.Now(), took: time.Since(begun), requests: int(p.requests.Load() - before)}
	for _, name := range []string{"Breakwater-Attempts", "Breakwater-Error"} {
		if value := resp.Header.Get(name); value != "" {
			c.mark = name + ": " + value
		}
	}
	switch {
	case resp.Header.Get("Breakwater-Error") == rig.CircuitOpen.Name:
		c.verdict = rejected
	case c.status == http.StatusOK && c.requests > 1:
		c.verdict = saved
	case c.status == http.StatusOK:
		c.verdict = succeeded
	}
	return c, err
}
