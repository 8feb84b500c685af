package ingress

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

const (
	// callerHeadStart is how long a caller may be silent before the agent
	// suspects that it is waiting for a greeting, as a MySQL client does.
	callerHeadStart = 50 * time.Millisecond
	// redialAfter is the pause between the dials that listen for a greeting.
	redialAfter = 250 * time.Millisecond
)

// awaitFirstWord waits until the caller or, unless expectHTTP, the dependency
// has sent something. It returns the connection to the dependency if it made
// one. If it reports false, it has closed both.
func (h *Handler) awaitFirstWord(caller *sock.Conn, to upstream.Endpoint, expectHTTP bool) (*sock.Conn, bool) {
	if len(caller.Buffered()) > 0 {
		return nil, true
	}
	caller.SetReadDeadline(time.Now().Add(callerHeadStart))
	err := caller.Fill()
	if sock.Timeout(err) {
		caller.SetReadDeadline(time.Time{})
		defer context.AfterFunc(h.draining, caller.Close)()
		if !expectHTTP {
			return h.race(caller, to)
		}
		err = caller.Fill()
	}
	if errors.Is(err, io.EOF) && !expectHTTP {
		return h.race(caller, to) // it has nothing to say, but may be listening
	}
	if err != nil {
		caller.Close()
	}
	return nil, err == nil
}

// race connects the silent caller's way and waits for either side to speak.
func (h *Handler) race(caller *sock.Conn, to upstream.Endpoint) (*sock.Conn, bool) {
	ctx, callerSpoke := context.WithCancel(h.draining)
	defer callerSpoke()
	var (
		dialled   *sock.Conn
		dialErr   error
		listening = make(chan struct{})
	)
	go func() {
		defer close(listening)
		defer caller.InterruptRead()
		if dialled, dialErr = h.dialPatiently(ctx, to); dialErr == nil {
			dialErr = listen(ctx, dialled)
		}
	}()

	err := caller.Fill()
	if errors.Is(err, io.EOF) {
		select {
		case <-listening:
		case <-time.After(rule.DefaultConnectTimeout):
		}
	}
	callerSpoke()
	<-listening
	caller.SetReadDeadline(time.Time{})

	usable := dialled != nil && (dialErr == nil || sock.Timeout(dialErr))
	if dialled != nil && (!usable || err != nil && dialErr != nil) {
		dialled.Close()
		dialled = nil
	}
	switch {
	case err == nil || dialErr == nil:
		return dialled, true
	case errors.Is(dialErr, io.EOF):
		caller.Close()
	default:
		caller.Abort()
	}
	return nil, false
}

// dialPatiently outlasts a short outage, which a caller that is only slow to
// send its request would have been retried through.
func (h *Handler) dialPatiently(ctx context.Context, to upstream.Endpoint) (*sock.Conn, error) {
	deadline := time.Now().Add(rule.DefaultConnectTimeout)
	for {
		conn, err := h.dialer.Dial(ctx, deadline, to, "")
		if err == nil || time.Until(deadline) < redialAfter {
			return conn, err
		}
		select {
		case <-time.After(redialAfter):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// listen buffers what conn sends first. It times out when ctx ends.
func listen(ctx context.Context, conn *sock.Conn) error {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		conn.InterruptRead()
		close(interrupted)
	})
	err := conn.Fill()
	if !stop() {
		<-interrupted
		conn.SetReadDeadline(time.Time{})
	}
	return err
}
