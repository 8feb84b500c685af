package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	headerProbe = "Breakwater-Probe"
	// probeVersion makes an agent that knows only writes leave a probe alone.
	probeVersion  = Version + 1
	maxProbeBytes = 64 << 10
)

// NewProbe returns a message that tests whether the broker would now store one like
// failed. Only a real message can: a broker whose disk fails still answers all questions.
func NewProbe(failed *Message) *Message {
	return &Message{
		Header: nats.Header{headerVersion: {strconv.Itoa(probeVersion)}, headerID: {rand.Text()}, headerProbe: {"true"}},
		Data:   make([]byte, min(len(failed.Data), maxProbeBytes)),
	}
}

// IsProbe reports whether the message is a probe, which anyone may delete.
func (m *Message) IsProbe() bool { return m.Header.Get(headerProbe) != "" }

// Probe stores a probe in the pending stream, and deletes it again. Its errors are
// those of Put. Repeating a probe that was not confirmed stores no second copy.
func (q *Queue) Probe(ctx context.Context, probe *Message) error {
	ack, err := q.publish(ctx, Pending, probe.copy(), probe.ID())
	if err != nil {
		return err
	}
	stream, err := q.stream(ctx, Pending)
	if err != nil {
		return err
	}
	raw, err := stream.GetMsg(ctx, ack.Sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) { // an agent has claimed and deleted it
		return nil
	}
	if err != nil {
		return err
	}
	stored := messageOf(raw)
	if !stored.IsProbe() { // the stream was made anew, and the number is another's
		return nil
	}
	return q.Remove(ctx, Pending, stored)
}
