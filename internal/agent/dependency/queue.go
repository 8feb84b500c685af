package dependency

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/breakwater-dev/breakwater/internal/agent/outbox"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/header"
	"github.com/breakwater-dev/breakwater/internal/queue"
)

const (
	fieldQueueID      = "Breakwater-Queue-Id"
	fieldQueueSkipped = "Breakwater-Queue-Skipped"
)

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
		l.route.observer.FellBack(c.ctx, executor.Queue)
		body, _ := json.Marshal(stored) // strings cannot fail
		fields := l.marks(executor.Queue).With(fieldQueueID, stored.ID).With("Content-Type", "application/json")
		c.exchange.Answer(&Answer{Status: http.StatusAccepted, Fields: fields, Body: append(body, '\n')})
	}
	return true
}

func (c *Call) store(box *outbox.Outbox, sentToFailover bool) (receipt, outbox.Skip, error) {
	l, request := &c.primary, &c.Request
	rules := l.route.Rules.Fallback.Queue
	reader, collects := c.exchange.(BodyReader)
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
	switch err := c.collect(reader, rules.MaxBodyBytes); {
	case errors.Is(err, errBodyTooLarge):
		return receipt{}, outbox.BodyTooLarge, nil
	case errors.Is(err, ErrBodyStalled):
		return receipt{}, outbox.BodyIncomplete, nil
	case err != nil:
		return receipt{}, "", err
	case c.Body.HasTrailers():
		return receipt{}, outbox.Unsupported, nil
	}

	write := queue.Write{
		ID: rand.Text(), Route: l.route.Name, Target: l.to.Spec().Target.At(l.to.Endpoint.Port), HTTP2: request.HTTP2,
		Method: request.Method, Host: request.Host, Path: request.Target,
		Fields: fields.Stored, Omitted: fields.Dropped,
		Unrepeatable: l.to.config.Load().matcher.Unrepeatable(request.matched()), // by fields that may not be stored
	}
	key := write.Fields.Get(keyField)
	if key == "" {
		key = write.ID
		write.Fields = slices.DeleteFunc(write.Fields, func(f header.Field) bool { return header.Is(f.Name, keyField) }).With(keyField, key)
	}
	return receipt{write.ID, "queued", key, write.Omitted}, box.Store(write, c.Body.Size(), reader.AppendContent), nil
}

// storable leaves out what a 202 cannot answer, or a later connection cannot
// repeat. No form of gRPC has a way to say "accepted".
func (r *Request) storable() bool {
	// Deliveries are made by net/http, which sends no control character.
	odd := slices.ContainsFunc(r.Fields, func(f header.Field) bool { return !httpguts.ValidHeaderFieldValue(f.Value) })
	return agentconfig.Queueable(r.Method) && !odd && !r.Private && !r.NeedsUpgrade() &&
		!strings.HasPrefix(strings.ToLower(r.Fields.MediaType()), "application/grpc")
}
