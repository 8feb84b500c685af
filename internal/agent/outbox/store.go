package outbox

import (
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/queue"
)

// Skip is why a failed write was not stored.
type Skip string

// The reasons, beside those of executor.Call.QueueRefusal. After Unconfirmed the write may be stored all the same.
const (
	Unsupported      Skip = "unsupported"
	CredentialHeader Skip = "credential-header"
	BodyTooLarge     Skip = "body-too-large"
	BodyIncomplete   Skip = "body-incomplete"
	Unavailable      Skip = "unavailable"
	Full             Skip = "full"
	Unconfirmed      Skip = "unconfirmed"
)

const (
	// storeWithin bounds what the broker adds to a caller's wait.
	storeWithin = 3 * time.Second
	// askAgainAfter is how long a confirmation is awaited before the write is sent again.
	askAgainAfter = time.Second
)

// outgoing bounds the bodies that are on their way to any broker.
var outgoing = semaphore.NewWeighted(agentconfig.MaxQueuedBodyBytes)

// Available reports whether it is worth reading a write's body. It waits only if
// the first attempt to connect is still under way.
func (o *Outbox) Available() bool {
	select {
	case <-o.tried:
	case <-time.After(queue.Timeout):
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.queue != nil && !o.silent()
}

// LogCredentials says, now and then, which headers kept a write out of the queue.
func (o *Outbox) LogCredentials(route string, names []string) {
	if o.credentialLogLimit.Allow() {
		o.Log.Warn("did not queue a write with headers that look like credentials; name each in the queue's keepHeaders to store it, "+
			"or in dropHeaders if the dependency does not need it", "route", route, "headers", strings.Join(names, ", "))
	}
}

// Store returns "" once the broker has confirmed the write. Its body of that
// size is asked for when there is memory for it.
func (o *Outbox) Store(write queue.Write, size int64, appendBody func([]byte) []byte) Skip {
	ctx, cancel := context.WithTimeout(o.Lifetime, storeWithin)
	defer cancel()
	if outgoing.Acquire(ctx, size) != nil {
		return Unavailable
	}
	defer outgoing.Release(size)
	write.Body = appendBody(make([]byte, 0, size))
	m, err := write.Encode()
	if err != nil {
		return Unsupported
	}

	sent := time.Now()
	err = o.put(ctx, m)
	switch {
	case err == nil:
		return ""
	case errors.Is(err, queue.ErrFull), errors.Is(err, queue.ErrNoStorage):
		return Full
	case errors.Is(err, queue.ErrTooLarge):
		return BodyTooLarge
	case errors.Is(err, queue.ErrUnavailable):
		return Unavailable
	}
	// Only a confirmation settles the doubt, even if it takes a new connection.
	for pause(ctx, minRedial) {
		if o.put(ctx, m) == nil {
			return ""
		}
	}
	o.noteSilence(m, sent, err)
	if o.logLimit.Allow() {
		o.Log.Warn("the broker did not confirm a write, which may yet be delivered", "route", write.Route, "id", write.ID, "error", err)
	}
	return Unconfirmed
}

func (o *Outbox) put(ctx context.Context, m *queue.Message) error {
	q := o.connected()
	if q == nil {
		return queue.ErrUnavailable
	}
	ctx, cancel := context.WithTimeout(ctx, askAgainAfter)
	defer cancel()
	err := q.Put(ctx, m)
	o.noteAnswer(m, err)
	if errors.Is(err, queue.ErrUnavailable) {
		signal(o.survey) // the stream may have been deleted
	}
	return err
}
