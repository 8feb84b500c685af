package interop

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/summerwind/h2spec/config"
	"github.com/summerwind/h2spec/generic"
	"github.com/summerwind/h2spec/hpack"
	"github.com/summerwind/h2spec/http2"
	"github.com/summerwind/h2spec/spec"

	"github.com/breakwater-dev/breakwater/test/rig"
)

func TestH2specPassesWhereverItDoesDirect(t *testing.T) {
	t.Parallel()
	cases := h2specCases(generic.Spec(), http2.Spec(), hpack.Spec())
	origin := serveH2specOrigin(t)
	direct := runH2spec(t, "direct", cases, origin)
	// An origin that failed most cases would leave little to compare.
	if passed := countPasses(direct); passed < len(cases)*9/10 {
		t.Fatalf("the origin passes only %d of %d cases", passed, len(cases))
	}
	for i, err := range direct {
		if err != nil {
			t.Logf("not compared, since the origin does not pass it: %s", cases[i].describe(err))
		}
	}

	for _, mode := range []string{"Enforce", "Observe"} {
		t.Run(mode, func(t *testing.T) {
			policy := rig.PolicyFor(t, origin)
			policy.Spec = []string{"mode: " + mode}
			for i, err := range runH2spec(t, mode, cases, rig.Start(t, policy).Local) {
				if err != nil && direct[i] == nil {
					t.Errorf("passes direct, but not through the agent: %s", cases[i].describe(err))
				}
			}
		})
	}
}

// serveH2specOrigin runs Go's server with HTTP/2 only, so that it takes a bad
// preface for an error and not for HTTP/1.1.
func serveH2specOrigin(t *testing.T) rig.Port {
	t.Helper()
	listener, port := rig.Listen(t, 0)
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			// Many cases send a request and then a bad frame, which must find the stream still open.
			rig.Sleep(r.Context(), 250*time.Millisecond)
			_, _ = io.WriteString(w, "a body long enough for the flow control cases")
		}),
		Protocols: new(http.Protocols),
		HTTP2:     &http.HTTP2Config{MaxReadFrameSize: spec.DefaultFrameSize}, // or h2spec cannot exceed it
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return port
}

type h2specCase struct {
	*spec.TestCase
	id string // as h2spec's command line takes it, such as http2/5.1/8
}

// h2specCases lists every case in groups, the strict ones included.
func h2specCases(groups ...*spec.TestGroup) []h2specCase {
	var cases []h2specCase
	for _, group := range groups {
		for i, test := range slices.Concat(group.Tests, group.StrictTests) {
			cases = append(cases, h2specCase{test, fmt.Sprintf("%s/%d", group.ID(), i+1)})
		}
		cases = append(cases, h2specCases(group.Groups...)...)
	}
	return cases
}

// runH2spec returns each case's error. It does not use h2spec's own runner,
// which prints through global state and may exit the process.
func runH2spec(t *testing.T, way string, cases []h2specCase, port rig.Port) []error {
	t.Helper()
	settings := &config.Config{Host: "127.0.0.1", Port: int(port), Path: "/", Timeout: 5 * time.Second, MaxHeaderLen: 4000, Strict: true}
	results := make([]error, len(cases))
	slots := make(chan struct{}, 8)
	var running sync.WaitGroup
	for i, c := range cases {
		slots <- struct{}{}
		running.Go(func() {
			results[i] = c.run(settings)
			<-slots
		})
	}
	running.Wait()
	t.Logf("%s: %d of %d cases pass", way, countPasses(results), len(cases))
	return results
}

func (c h2specCase) run(settings *config.Config) error {
	conn, err := spec.Dial(settings)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = c.Run(settings, conn)
	// h2spec means to take a reset for a close, but misses the error as today's Go wraps it.
	failure, ok := errors.AsType[*spec.TestError](err)
	if ok && slices.Contains(failure.Expected, spec.ExpectedConnectionClosed) && strings.HasSuffix(failure.Actual, syscall.ECONNRESET.Error()) {
		return nil
	}
	return err
}

func (c h2specCase) describe(err error) string {
	title := fmt.Sprintf("%s %q\n%s", c.id, c.Desc, c.Requirement)
	failure, ok := errors.AsType[*spec.TestError](err)
	if !ok {
		return fmt.Sprintf("%s\n   error: %v", title, err)
	}
	return fmt.Sprintf("%s\nexpected: %s\n  actual: %s", title, strings.Join(failure.Expected, ", or "), failure.Actual)
}

func countPasses(results []error) int {
	passed := 0
	for _, err := range results {
		if err == nil {
			passed++
		}
	}
	return passed
}
