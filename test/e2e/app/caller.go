//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

const patience = 25 * time.Second

func newClient(c remote.Call, keepAlive bool) *http.Client {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: !keepAlive}
	if c.H2C {
		transport.Protocols = &http.Protocols{}
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	return &http.Client{Transport: transport, Timeout: patience}
}

func callOnce(c remote.Call) remote.Outcome { return call(newClient(c, false), c) }

func call(client *http.Client, c remote.Call) remote.Outcome {
	request, err := http.NewRequest(c.Method, c.URL, nil)
	if err != nil {
		return remote.Outcome{Err: err.Error()}
	}
	began := time.Now()
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
	}
	if err != nil {
		return remote.Outcome{Err: err.Error(), Took: time.Since(began)}
	}
	header := response.Header.Get
	return remote.Outcome{
		Status: response.StatusCode, Took: time.Since(began), Pod: header("Pod"), Host: header("Seen-Host"),
		Rejection: header("Breakwater-Error"), Attempts: header("Breakwater-Attempts"), Degraded: header("Breakwater-Degraded"),
	}
}

func dial(request remote.Dial) (remote.Connection, error) {
	conn, err := net.DialTimeout("tcp", request.Address, patience)
	if err != nil {
		return remote.Connection{Err: err.Error(), Refused: errors.Is(err, syscall.ECONNREFUSED)}, nil
	}
	defer conn.Close()
	var result remote.Connection
	if result.Captured, err = endsAtAgent(conn.LocalAddr().(*net.TCPAddr)); err != nil || !request.Read {
		return result, err
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	line, err := bufio.NewReader(conn).ReadString('\n')
	if result.Greeting = strings.TrimSpace(line); err != nil {
		result.Err = err.Error()
	}
	return result, nil
}

// endsAtAgent looks in the pod's socket table for one on the capture port whose peer is local.
func endsAtAgent(local *net.TCPAddr) (bool, error) {
	path := "/proc/net/tcp"
	if local.IP.To4() == nil {
		path += "6"
	}
	table, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	const established = "01"
	return regexp.Match(fmt.Sprintf(":%04X [0-9A-F]+:%04X %s", agentconfig.CapturePort, local.Port, established), table)
}

// loads holds the calls that this pod repeats, by the name of their tally.
type loads struct{ byName sync.Map }

func (l *loads) named(name string) *load {
	found, _ := l.byName.LoadOrStore(name, &load{})
	return found.(*load)
}

func (l *loads) start(request remote.StartLoad) (struct{}, error) {
	connect := newHTTPCaller
	if request.GRPCTarget != "" {
		connect = newGRPCCaller
	}
	c, err := connect(request)
	if err == nil {
		l.named(request.Name).start(c, cmp.Or(request.Pause, 40*time.Millisecond))
	}
	return struct{}{}, err
}

// caller makes the calls of one load.
type caller struct {
	call  func() remote.Outcome
	close func()
}

func newHTTPCaller(request remote.StartLoad) (caller, error) {
	client := newClient(request.Call, request.KeepAlive)
	return caller{call: func() remote.Outcome { return call(client, request.Call) }, close: client.CloseIdleConnections}, nil
}

func (l *loads) read(request remote.ReadLoad) (remote.Tally, error) {
	return l.named(request.Name).read(request), nil
}

// load is the repeated calls that share a tally.
type load struct {
	running sync.WaitGroup

	mu    sync.Mutex
	stops []context.CancelFunc
	tally remote.Tally
}

func (l *load) start(c caller, pause time.Duration) {
	ctx, stop := context.WithTimeout(context.Background(), 10*time.Minute)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stops == nil {
		l.tally = remote.Tally{ByPod: map[string]int{}}
	}
	l.stops = append(l.stops, stop)
	l.running.Go(func() {
		defer c.close()
		for ; ctx.Err() == nil; time.Sleep(pause) {
			began := time.Now()
			l.record(began, c.call())
		}
	})
}

func (l *load) record(began time.Time, outcome remote.Outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally.Calls++
	if outcome.Status == http.StatusOK {
		l.tally.FirstSuccess = cmp.Or(l.tally.FirstSuccess, time.Now())
		l.tally.Successes++
		l.tally.ByPod[outcome.Pod]++
		return
	}
	failure := remote.Failure{Began: began, Outcome: outcome}
	if began.After(l.tally.LastFailure.Began) {
		l.tally.LastFailure = failure
	}
	if len(l.tally.Failures) < 1000 {
		l.tally.Failures = append(l.tally.Failures, failure)
	}
}

func (l *load) read(request remote.ReadLoad) remote.Tally {
	if request.Stop {
		l.mu.Lock()
		for _, stop := range l.stops {
			stop()
		}
		l.stops = nil
		l.mu.Unlock()
		l.running.Wait()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	tally := l.tally
	tally.ByPod = maps.Clone(tally.ByPod)
	return tally
}
