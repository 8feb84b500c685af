package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Stream is one of a queue's two.
type Stream string

// A write waits in Pending until it is delivered, and in Dead until somebody acts.
const (
	Pending Stream = "pending"
	Dead    Stream = "dead"
)

// The broker's error codes that its client has no name for.
const (
	codeAccountFull  jetstream.ErrorCode = 10002
	codeNoResources  jetstream.ErrorCode = 10023
	codeServerFull   jetstream.ErrorCode = 10047
	codeNotClustered jetstream.ErrorCode = 10074
	codeStoreFailed  jetstream.ErrorCode = 10077
)

func codeOf(err error) jetstream.ErrorCode {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}

// atStreamLimit reports whether a message was refused for a limit of the stream's own,
// as in "maximum bytes exceeded". Only the text tells that from a full disk, for
// which nats-server 2.11 has the same code.
func atStreamLimit(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == codeStoreFailed && strings.HasPrefix(refusal.Description, "maximum ")
}

// Name returns the broker's name for a stream.
func (q *Queue) Name(s Stream) string { return q.name + "_" + string(s) }

func (q *Queue) subject(s Stream) string { return "breakwater." + q.name + "." + string(s) }

func (q *Queue) stream(ctx context.Context, s Stream) (jetstream.Stream, error) {
	stream, err := q.js.Stream(ctx, q.Name(s))
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", q.Name(s), q.explain(err))
	}
	return stream, nil
}

// Usage is what a stream holds.
type Usage struct {
	Messages, Bytes uint64
	// Oldest means nothing if there are no Messages.
	Oldest time.Time
}

func usageOf(stream jetstream.Stream) Usage {
	state := stream.CachedInfo().State
	return Usage{Messages: state.Msgs, Bytes: state.Bytes, Oldest: state.FirstTime}
}

// Usage returns what a stream holds. One that does not exist holds nothing.
func (q *Queue) Usage(ctx context.Context, s Stream) (Usage, error) {
	stream, err := q.stream(ctx, s)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return Usage{}, nil
	case err != nil:
		return Usage{}, err
	}
	return usageOf(stream), nil
}

// Prepare makes a stream if there is none, and returns what it holds. Of one that
// exists it changes only the size, and refuses one that could lose messages.
func (q *Queue) Prepare(ctx context.Context, s Stream, maxBytes int64) (Usage, error) {
	stream, err := q.stream(ctx, s)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = q.create(ctx, s, maxBytes)
	}
	if err != nil {
		return Usage{}, err
	}
	config, usage := stream.CachedInfo().Config, usageOf(stream)
	if fault := q.fault(s, config); fault != "" {
		return usage, fmt.Errorf("stream %s must %s", config.Name, fault)
	}
	// The broker makes a stream fit a lower limit by dropping its oldest messages.
	grows := config.MaxBytes > 0 && maxBytes > config.MaxBytes
	if grows || maxBytes != config.MaxBytes && usage.Messages == 0 {
		config.MaxBytes = maxBytes
		if _, err := q.js.UpdateStream(ctx, config); err != nil {
			return usage, fmt.Errorf("%w of stream %s: %w", ErrResize, config.Name, q.explain(err))
		}
	}
	return usage, nil
}

// ErrResize is wrapped by an error of Prepare's after which the stream still works.
var ErrResize = errors.New("cannot change the size")

func retention(s Stream) jetstream.RetentionPolicy {
	if s == Pending {
		return jetstream.WorkQueuePolicy
	}
	return jetstream.LimitsPolicy // so that reading dead letters with any tool leaves them there
}

func (q *Queue) create(ctx context.Context, s Stream, maxBytes int64) (jetstream.Stream, error) {
	config := jetstream.StreamConfig{
		Name: q.Name(s), Subjects: []string{q.subject(s)},
		Retention: retention(s), Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew, MaxBytes: maxBytes, Replicas: 3,
	}
	stream, err := q.js.CreateStream(ctx, config)
	if codeOf(err) == codeNotClustered {
		config.Replicas = 1
		stream, err = q.js.CreateStream(ctx, config)
	}
	switch {
	case errors.Is(err, jetstream.ErrStreamNameAlreadyInUse): // another agent was first
		return q.stream(ctx, s)
	case err != nil:
		return nil, fmt.Errorf("create stream %s: %w", config.Name, q.explain(err))
	}
	return stream, nil
}

func (q *Queue) fault(s Stream, config jetstream.StreamConfig) string {
	switch {
	case !slices.Equal(config.Subjects, []string{q.subject(s)}):
		return "have the one subject " + q.subject(s)
	case config.Retention != retention(s):
		return "have " + retention(s).String() + " retention"
	case config.Storage != jetstream.FileStorage:
		return "be stored in files"
	case config.Discard != jetstream.DiscardNew:
		return "discard new messages when it is full, not old ones"
	case config.MaxAge != 0 || config.MaxMsgsPerSubject > 0:
		return "have no limit on age or on messages per subject"
	case config.NoAck:
		return "acknowledge messages"
	}
	return ""
}
