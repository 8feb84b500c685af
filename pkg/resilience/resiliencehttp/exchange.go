package resiliencehttp

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/breakwater-dev/breakwater/internal/classify"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// exchange is the executor.Work of one request.
type exchange struct {
	base    http.RoundTripper
	rules   *classify.Rules
	request *http.Request
	call    executor.Call
	upload  *requestBody // of the last attempt, if it had one

	// The latest response, and the watch of its attempt.
	response *http.Response
	watch    *watch
}

func (x *exchange) Attempt(ctx context.Context, attempt *executor.Attempt) outcome.Result {
	if err := x.call.GaveUp(ctx); err != nil {
		return executor.NotAttempted(err)
	}
	w := newWatch(ctx, attempt)
	request := x.request.WithContext(w.traced(hasBody(x.request)))
	if hasBody(request) {
		body, err := x.nextBody()
		if err != nil {
			w.cancel(nil)
			return executor.NotAttempted(err)
		}
		upload := &requestBody{source: body, watch: w}
		x.upload, request.Body = upload, upload
		// net/http overlooks the end of a context while it is reading the body.
		context.AfterFunc(w.ctx, func() { _ = upload.Close() })
	}

	w.resume()
	response, err := x.base.RoundTrip(request) //nolint:bodyclose // It is dropped or returned.
	w.returned()
	if err != nil {
		defer w.cancel(nil)
		result := w.failure(err)
		if x.upload.failed() {
			result = outcome.Abandoned(err)
		}
		return result
	}
	x.dropAnswer()
	response.Request = x.request
	x.response, x.watch = response, w
	return x.rules.HTTP(response.StatusCode, response.Header.Get)
}

func (x *exchange) nextBody() (io.ReadCloser, error) {
	switch {
	case x.upload == nil:
		return x.request.Body, nil
	case x.upload.takeBack():
		return x.upload.source, nil
	}
	return x.request.GetBody()
}

func (x *exchange) Replayable() bool {
	return !hasBody(x.request) || x.request.GetBody != nil || x.upload.takeBack()
}

func (*exchange) Retrying(outcome.Result, time.Duration) {}

// dropAnswer closes the response unread, which also retires its connection.
func (x *exchange) dropAnswer() {
	if x.response != nil {
		_ = x.response.Body.Close()
		x.watch.cancel(nil)
	}
}

func hasBody(request *http.Request) bool { return request.Body != nil && request.Body != http.NoBody }
