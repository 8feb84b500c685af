package agent_test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// reply answers with a status, a body, and headers written "Name: value".
func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Add(name, value)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

var (
	healthy     = reply(200, "ok")
	unavailable = reply(503, "unavailable")
)

// statusFromPath answers /503 with 503.
func statusFromPath(w http.ResponseWriter, r *http.Request) {
	status, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/"))
	reply(status, http.StatusText(status))(w, r)
}

// askWell is the request header that [unlessAskedWell] answers with 200. A call that fails
// all its attempts stops its operation's retries, and such a success starts them again.
const askWell = "X-Well: yes"

func unlessAskedWell(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Well") != "" {
			healthy(w, r)
			return
		}
		handler(w, r)
	}
}

// hang sends nothing more until the agent hangs up.
func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// hangUp reads the request, then closes its connection or resets its stream.
func hangUp(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	panic(http.ErrAbortHandler)
}

// begin sends a 200 and the start of its body, and leaves the rest to then.
func begin(text string, then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		flush(w, text)
		then(w, r)
	}
}

func flush(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

// inTurn gives each request to the next handler, and the rest to the last.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var served atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(served.Add(1)), len(handlers))-1](w, r)
	}
}

// byPath gives each request to the handler for its path.
func byPath(handlers map[string]http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { handlers[r.URL.Path](w, r) }
}

// changeable is an upstream whose behaviour the test switches.
type changeable struct {
	*rig.Upstream
	handler atomic.Value
}

func serveChangeable(t *testing.T, first http.HandlerFunc) *changeable {
	t.Helper()
	c := new(changeable)
	c.become(first)
	c.Upstream = rig.Serve(t, func(w http.ResponseWriter, r *http.Request) { c.handler.Load().(http.HandlerFunc)(w, r) })
	return c
}

func (c *changeable) become(handler http.HandlerFunc) { c.handler.Store(handler) }

// desk is an upstream that answers /503 with 503 at once, and holds any other
// request until the test answers it.
type desk struct {
	*rig.Upstream
	t        *testing.T
	arrivals chan *held
}

// held is a request that waits at a desk.
type held struct {
	*http.Request
	answers chan http.HandlerFunc
}

func serveDesk(t *testing.T) *desk {
	t.Helper()
	d := &desk{t: t, arrivals: make(chan *held, 2048)}
	d.Upstream = rig.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
			statusFromPath(w, r)
			return
		}
		h := &held{Request: r, answers: make(chan http.HandlerFunc, 1)}
		d.arrivals <- h
		select {
		case handler := <-h.answers:
			handler(w, r)
		case <-r.Context().Done():
		}
	})
	return d
}

func (d *desk) next() *held {
	d.t.Helper()
	return rig.Receive(d.t, "a request to reach the upstream", d.arrivals)
}

// hold begins a GET, and returns both its ends once it has reached the desk.
func (d *desk) hold(c *rig.Caller) (*rig.Pending, *held) {
	d.t.Helper()
	call := c.BeginGet("/held")
	return call, d.next()
}

func (h *held) answer(handler http.HandlerFunc) { h.answers <- handler }

// wantText reads just as much as want holds, and waits for no more.
func wantText(t *testing.T, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(r, got); err != nil || string(got) != want {
		t.Fatalf("read %.1000q (error %v)\nwant %.1000q", got[:n], err, want)
	}
}
