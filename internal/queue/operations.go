package queue

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Errors after which a message is certainly not stored. After any other it may be.
var (
	ErrFull        = errors.New("the stream is full")
	ErrNoStorage   = errors.New("the broker is out of storage")
	ErrTooLarge    = errors.New("the message is larger than the broker takes")
	ErrUnavailable = errors.New("the stream is unavailable")
)

const (
	maxReason = 256
	// headroom is kept free in a new message, so that it still fits as a dead letter.
	headroom = 1 << 10
)

// Put stores a new message, and returns nil once the broker has confirmed that.
// It may be repeated: for two minutes the broker knows a message by its id.
func (q *Queue) Put(ctx context.Context, m *Message) error {
	if size := (&nats.Msg{Header: m.Header, Data: m.Data}).Size(); int64(size+headroom) > q.conn.MaxPayload() {
		return ErrTooLarge
	}
	_, err := q.publish(ctx, Pending, m.copy(), m.ID())
	return err
}

// publish returns the broker's confirmation. Of messages with the same key, it stores the first.
func (q *Queue) publish(ctx context.Context, to Stream, m *Message, key string) (*jetstream.PubAck, error) {
	if !q.conn.IsConnected() {
		return nil, ErrUnavailable
	}
	ack, err := q.js.PublishMsg(ctx, &nats.Msg{Subject: q.subject(to), Header: m.Header, Data: m.Data},
		jetstream.WithMsgID(key), jetstream.WithRetryAttempts(0))
	switch code := codeOf(err); {
	case err == nil && ack.Sequence == 0: // a cluster has seen the key, and not yet stored the message
		return nil, errors.New("the broker has not finished storing the message")
	case err == nil:
		return ack, nil
	case atStreamLimit(err):
		return nil, fmt.Errorf("%w: %s: %w", ErrFull, q.Name(to), err)
	case code == codeStoreFailed, code == codeNoResources, code == codeServerFull, code == codeAccountFull:
		return nil, fmt.Errorf("%w: %w", ErrNoStorage, err)
	case code == jetstream.JSErrCodeStreamMessageExceedsMaximum, errors.Is(err, nats.ErrMaxPayload):
		return nil, ErrTooLarge
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		return nil, fmt.Errorf("%w: %s", ErrUnavailable, q.Name(to))
	case errors.Is(err, context.DeadlineExceeded):
		err = errors.New("no answer")
	}
	return nil, q.explain(err)
}

func messageOf(raw *jetstream.RawStreamMsg) *Message {
	return &Message{Sequence: raw.Sequence, Stored: raw.Time, Header: raw.Header, Data: raw.Data}
}

// Messages is MessagesAndProbes without the probes.
func (q *Queue) Messages(ctx context.Context, s Stream) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		for m, err := range q.MessagesAndProbes(ctx, s) {
			if (err != nil || !m.IsProbe()) && !yield(m, err) {
				return
			}
		}
	}
}

// MessagesAndProbes yields, oldest first, all that a stream held when it was called and
// still holds. It takes none away. An error is the last thing yielded.
func (q *Queue) MessagesAndProbes(ctx context.Context, s Stream) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		stream, err := q.stream(ctx, s)
		if err != nil {
			if !errors.Is(err, jetstream.ErrStreamNotFound) {
				yield(nil, err)
			}
			return
		}
		state := stream.CachedInfo().State
		for next := max(state.FirstSeq, 1); next <= state.LastSeq; {
			raw, err := stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(q.subject(s))) // the first from there on
			if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
				yield(nil, fmt.Errorf("read stream %s: %w", q.Name(s), q.explain(err)))
			}
			if err != nil || raw.Sequence > state.LastSeq || !yield(messageOf(raw), nil) {
				return
			}
			next = raw.Sequence + 1
		}
	}
}

// Remove deletes a message, unless it has gone. It checks that it is the same
// one, since a stream that is made anew numbers its messages from 1 again.
func (q *Queue) Remove(ctx context.Context, from Stream, m *Message) error {
	return q.removeIf(ctx, from, m.Sequence, func(found *Message) bool { return found.Stored.Equal(m.Stored) })
}

func (q *Queue) removeIf(ctx context.Context, from Stream, sequence uint64, meant func(*Message) bool) error {
	stream, err := q.stream(ctx, from)
	if err != nil {
		return err
	}
	present := func() (bool, error) {
		raw, err := stream.GetMsg(ctx, sequence)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return false, nil
		}
		return err == nil && meant(messageOf(raw)), q.explain(err)
	}
	if there, err := present(); !there {
		return err
	}
	if err := stream.DeleteMsg(ctx, sequence); err != nil {
		if there, checkErr := present(); there || checkErr != nil { // else somebody was quicker
			return fmt.Errorf("delete from stream %s: %w", q.Name(from), q.explain(err))
		}
	}
	return nil
}

// Bury moves a pending message to the dead letters, whole. Several agents may do
// so at once: it returns the dead letter's sequence to the one that made it, and else zero.
func (q *Queue) Bury(ctx context.Context, m *Message, reason string) (sequence uint64, err error) {
	dead := m.copy()
	dead.Header.Set(headerReason, strings.ToValidUTF8(reason[:min(len(reason), maxReason)], ""))
	return q.move(ctx, Pending, Dead, m, dead)
}

// RemoveBuried deletes the dead letter that Bury made of m, unless it has gone.
func (q *Queue) RemoveBuried(ctx context.Context, m *Message, sequence uint64) error {
	return q.removeIf(ctx, Dead, sequence, func(found *Message) bool { return found.ID() == m.ID() })
}

// Redrive makes a message of either stream a new pending one. It keeps its id,
// is due at once, has its whole life before it, and goes to the dependency
// wherever that now is.
func (q *Queue) Redrive(ctx context.Context, from Stream, m *Message) error {
	fresh := m.copy()
	if _, port, err := net.SplitHostPort(m.Header.Get(headerTarget)); err == nil {
		fresh.Header.Set(headerPort, port)
	}
	fresh.Header.Del(headerReason)
	fresh.Header.Del(headerTarget)
	_, err := q.move(ctx, from, Pending, m, fresh)
	return err
}

// move returns the sequence of the copy, or zero if there was one already.
func (q *Queue) move(ctx context.Context, from, to Stream, original, copied *Message) (sequence uint64, err error) {
	key := fmt.Sprintf("%s/%d/%s", from, original.Sequence, original.Stored.UTC().Format(time.RFC3339Nano))
	ack, err := q.publish(ctx, to, copied, key)
	if err != nil {
		return 0, err
	}
	if !ack.Duplicate {
		sequence = ack.Sequence
	}
	return sequence, q.Remove(ctx, from, original)
}
