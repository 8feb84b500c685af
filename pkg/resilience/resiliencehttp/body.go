package resiliencehttp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/breakwater-dev/breakwater/internal/outcome"
)

var errTakenBack = errors.New("the request's body is no longer this attempt's")

// requestBody lends a body to one attempt. A transport closes what it is given
// even if it cannot connect, so the source is closed only once it has been read
// from or no attempt can follow.
type requestBody struct {
	source io.ReadCloser
	watch  *watch

	mu                                sync.Mutex // guards the rest
	read, closed, takenBack, released bool
	err                               error
}

func (b *requestBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	lent := !b.takenBack && !b.closed
	b.read = b.read || lent
	b.mu.Unlock()
	if !lent {
		return 0, errTakenBack
	}
	b.watch.readingBody()
	n, err := b.source.Read(p)
	b.watch.readBody(n, errors.Is(err, io.EOF))
	if err != nil && !errors.Is(err, io.EOF) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if !b.closed {
			b.err = err
		}
	}
	return n, err
}

func (b *requestBody) Close() error {
	b.mu.Lock()
	closing := !b.closed && !b.takenBack && (b.read || b.released)
	b.closed = true
	b.mu.Unlock()
	if closing {
		return b.source.Close()
	}
	return nil
}

// takeBack reports whether the source is untouched, and if so keeps it so.
func (b *requestBody) takeBack() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.takenBack = !b.read
	return b.takenBack
}

// failed reports whether reading the source did, which is no fault of the dependency.
func (b *requestBody) failed() bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err != nil
}

// release says that no attempt follows. A nil requestBody stands for a request
// whose body was never lent.
func (b *requestBody) release(request *http.Request) {
	if b == nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return
	}
	b.mu.Lock()
	b.released = true
	closing := !b.read && (b.closed || b.takenBack)
	b.mu.Unlock()
	if closing {
		_ = b.source.Close()
	}
}

// responseBody bounds each read, and ends the call with the body.
type responseBody struct {
	io.ReadCloser
	watch *watch
}

func newResponseBody(body io.ReadCloser, w *watch) io.ReadCloser {
	w.attempt.Head(time.Now())
	// A caller that gives up frees its place even if it never closes the body.
	context.AfterFunc(w.ctx, func() { w.finish(w.failure(w.ctx.Err())) })
	return &responseBody{body, w}
}

func (b *responseBody) Read(p []byte) (int, error) {
	b.watch.resume()
	n, err := b.ReadCloser.Read(p)
	switch {
	case err == nil:
		b.watch.pause()
	case errors.Is(err, io.EOF):
		b.watch.finish(outcome.Result{})
	default:
		problem := b.watch.failure(err)
		b.watch.finish(problem)
		err = problem.Err
	}
	return n, err
}

func (b *responseBody) Close() error {
	var problem outcome.Result // a caller may have all that it wants of a good answer
	if err := b.watch.ctx.Err(); err != nil {
		problem = b.watch.failure(err)
	}
	// First, or a read that the close interrupts would count as the dependency's failure.
	b.watch.finish(problem)
	defer b.watch.cancel(nil)
	return b.ReadCloser.Close()
}
