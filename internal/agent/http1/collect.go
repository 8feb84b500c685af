package http1

import (
	"net/http"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/wire"
)

// Collect implements dependency.Collector.
func (x *exchange) Collect(limit int64) (dependency.Collected, error) {
	u := &x.upload
	if u.body.Declared() > limit || u.streamed && !u.replay.Hold() {
		return dependency.Collected{}, dependency.ErrBodyTooLarge
	}
	pieces := [][]byte{u.whole}
	if u.streamed {
		x.caller.Stop()
		if !u.read.Load() {
			x.SetAside()
		} else {
			u.stop()
		}
		if err := x.readRest(limit); err != nil {
			return dependency.Collected{}, err
		}
		pieces = u.replay.Pieces()
	}
	return dependency.Collected{Size: u.body.Payload(), HasTrailers: u.body.HasTrailers(), Append: func(body []byte) []byte {
		// The pieces are as they came, so their framing is followed once more.
		var again wire.Request
		_ = again.Parse(x.request.Raw) // it did parse
		for _, piece := range pieces {
			_, _ = again.Body.Scan(piece, func(content []byte) { body = append(body, content...) })
		}
		return body
	}}, nil
}

// readRest adds to the replay buffer what no attempt has taken from the caller.
func (x *exchange) readRest(limit int64) error {
	u := &x.upload
	u.replay.Limit(limit)
	if x.request.Expect && !x.request.HTTP10() && !u.body.Done() && x.call.Interim(http.StatusContinue) {
		if err := x.caller.writeHead([]byte("HTTP/1.1 100 Continue\r\n\r\n"), false, time.Now().Add(dependency.CollectPatience)); err != nil {
			return err
		}
	}
	defer u.from.SetReadDeadline(time.Time{})
	for !u.body.Done() && u.body.Declared() <= limit && !u.replay.Lost() {
		if len(u.from.Buffered()) == 0 {
			u.from.SetReadDeadline(time.Now().Add(dependency.CollectPatience))
			if err := u.from.Fill(); sock.Timeout(err) {
				return dependency.ErrBodyStalled
			} else if err != nil {
				return err
			}
		}
		n := u.record()
		if u.err != nil {
			return u.err
		}
		u.from.Discard(n)
	}
	u.read.Store(u.body.Done())
	if u.body.Declared() > limit || u.replay.Lost() {
		return dependency.ErrBodyTooLarge
	}
	return nil
}
