package dependency

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/outbox"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/queue"
)

const (
	fieldQueueID      = "Breakwater-Queue-Id"
	fieldQueueSkipped = "Breakwater-Queue-Skipped"

	// CollectPatience is how long a body that is being collected may be silent.
	CollectPatience = 10 * time.Second
)

// The errors of Collect after which the caller can still be answered.
var (
	ErrBodyTooLarge = errors.New("the body is too large to keep")
	ErrBodyStalled  = errors.New("the body has stopped coming")
)

// Collector is an Exchange whose request can be stored.
type Collector interface {
	// Collect follows the last attempt. It reads what is left of the body, and
	// asks for it if the caller expects that. The attempt's answer may yet be delivered.
	Collect(limit int64) (Collected, error)
}

// Collected is a request that has arrived whole.
type Collected struct {
	HTTP2, HasTrailers bool
	// Size is that of the body, which Append appends with no framing.
	Size   int64
	Append func([]byte) []byte
}

// configureOutbox returns the outbox for c, which is old's if the broker is the same.
func (d *Dependency) configureOutbox(c, old *config) *outbox.Outbox {
	store := c.spec.QueueStore()
	if old.outbox != nil {
		if store != nil && old.outbox.Configure(*store) {
			return old.outbox
		}
		old.outbox.Stop()
	}
	if store == nil {
		return nil
	}
	return outbox.New(outbox.Surroundings{
		Lifetime: d.env.Lifetime, Draining: d.env.Draining, Busy: &d.env.Deliveries,
		Log: d.log, Counters: d.env.Metrics.Queue(d.policy, d.name), Changed: d.env.Changed,
		Client: "breakwater " + d.policy + "/" + d.name,
	}, *store, recipient{d})
}

// receipt is the body of the answer to a write that was stored.
type receipt struct {
	ID             string   `json:"id"`
	Status         string   `json:"status"`
	IdempotencyKey string   `json:"idempotencyKey"`
	OmittedHeaders []string `json:"omittedHeaders,omitempty"`
}

// enqueue stores the write and answers it, and reports whether the call is over.
// If not, unqueued says why.
func (c *Call) enqueue(box *outbox.Outbox, sentToFailover bool) bool {
	l := &c.primary
	stored, skip, err := c.store(box, sentToFailover)
	switch {
	case err != nil: // the caller has gone, or broke the body's framing
		c.exchange.Abort()
	case skip != "":
		c.unqueued = skip
		box.Counters.Skipped.WithLabelValues(l.route.Name, string(skip)).Inc()
		return false
	default:
		l.route.counters.FellBack(executor.Queue)
		body, _ := json.Marshal(stored) // strings cannot fail
		fields := l.marks(executor.Queue).With(fieldQueueID, stored.ID).With("Content-Type", "application/json")
		c.exchange.Answer(&Answer{Status: http.StatusAccepted, Fields: fields, Body: append(body, '\n')})
	}
	return true
}

func (c *Call) store(box *outbox.Outbox, sentToFailover bool) (receipt, outbox.Skip, error) {
	l, request := &c.primary, &c.Request
	rules := l.route.Rules.Fallback.Queue
	collector, collects := c.exchange.(Collector)
	keyField := l.route.Rules.QueueKeyHeader()
	fields := queue.Select(request.Fields, append(slices.Clip(rules.KeepHeaders), keyField), rules.DropHeaders)
	switch refusal := l.QueueRefusal(sentToFailover); {
	case !collects || !request.storable():
		return receipt{}, outbox.Unsupported, nil
	case refusal != "":
		return receipt{}, outbox.Skip(refusal), nil
	case len(fields.Undecided) > 0:
		box.LogCredentials(l.route.Name, fields.Undecided)
		return receipt{}, outbox.CredentialHeader, nil
	case !box.Available():
		return receipt{}, outbox.Unavailable, nil
	}
	body, err := collector.Collect(rules.MaxBodyBytes)
	switch {
	case errors.Is(err, ErrBodyTooLarge):
		return receipt{}, outbox.BodyTooLarge, nil
	case errors.Is(err, ErrBodyStalled):
		return receipt{}, outbox.BodyIncomplete, nil
	case err != nil:
		return receipt{}, "", err
	case body.HasTrailers:
		return receipt{}, outbox.Unsupported, nil
	}

	write := queue.Write{
		ID: rand.Text(), Route: l.route.Name, Target: l.to.Spec().Target.String(), HTTP2: body.HTTP2,
		Method: request.Method, Host: request.Host, Path: request.Target,
		Fields: fields.Stored, Omitted: fields.Dropped,
	}
	key := write.Fields.Get(keyField)
	if key == "" {
		key = write.ID
		write.Fields = slices.DeleteFunc(write.Fields, func(f header.Field) bool { return header.Is(f.Name, keyField) }).With(keyField, key)
	}
	return receipt{write.ID, "queued", key, write.Omitted}, box.Store(write, body.Size, body.Append), nil
}

// storable leaves out what a 202 cannot answer, or a later connection cannot
// repeat. No form of gRPC has a way to say "accepted".
func (r *Request) storable() bool {
	return agentconfig.Queueable(r.Method) && !r.Private && !r.NeedsUpgrade() &&
		!strings.HasPrefix(strings.ToLower(r.Fields.MediaType()), "application/grpc")
}
