package h2

import (
	"strconv"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/header"
)

// Collect implements dependency.Collector.
func (x *exchange) Collect(limit int64) (dependency.Collected, error) {
	declared, _ := strconv.ParseInt(x.head.regular.Get("content-length"), 10, 64) // if absent, zero
	if max(declared, x.uploaded) > limit || !x.replay.Hold() {
		return dependency.Collected{}, dependency.ErrBodyTooLarge
	}
	if !x.head.ends && !x.request.ended {
		if err := x.readRest(limit); err != nil {
			return dependency.Collected{}, err
		}
	}
	return dependency.Collected{HTTP2: true, Size: x.uploaded, HasTrailers: len(x.request.trailers) > 0, Append: func(body []byte) []byte {
		for _, piece := range x.replay.Pieces() {
			body = append(body, piece...)
		}
		return body
	}}, nil
}

// readRest adds to the replay buffer what no attempt has taken from the caller.
// The last attempt gets no more of it, nor its end.
func (x *exchange) readRest(limit int64) error {
	defer func() {
		x.request.send(nil, nil)
		x.request.done = true
	}()
	x.replay.Limit(limit)
	if x.uploaded == 0 && x.head.regular.Get("expect") != "" {
		x.inform(head{fields: header.List{}.With(":status", "100")})
	}
	now := time.Now()
	for until := now.Add(dependency.CollectPatience); ; {
		more, err := x.request.take(x.tookRequest)
		switch {
		case err != nil:
			return err
		case x.replay.Lost():
			return dependency.ErrBodyTooLarge
		case x.request.ended:
			return nil
		case more:
			now = time.Now()
			until = now.Add(dependency.CollectPatience)
		case !now.Before(until):
			return dependency.ErrBodyStalled
		default:
			now = x.sleep(now, until)
		}
	}
}
