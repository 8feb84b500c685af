package outbox

import (
	"context"
	"errors"
	"time"

	"github.com/breakwater-dev/breakwater/internal/queue"
)

const (
	// probeEvery is the mean pause between probes, and probeWithin bounds one.
	probeEvery, probeWithin = time.Second, 2 * time.Second
)

// storageFault is why a broker that is connected does not store writes. It outlasts
// connections, and ends when the broker confirms a write or a probe.
type storageFault struct {
	// silent says that the broker leaves writes unconfirmed, so none is sent to it.
	// Otherwise it refuses them at once, and each is tried, since a small one may fit.
	silent bool
	cause  string
	probe  *queue.Message
}

func (f *storageFault) problem() string {
	if f.silent {
		return "the broker does not confirm writes (" + f.cause + "); check its disk and its log, and restart it if a write to disk has failed"
	}
	return f.cause + "; free some of its disk, or raise the limit of the server or the account"
}

// noteAnswer records what the broker's answer to m shows of its storage.
func (o *Outbox) noteAnswer(m *queue.Message, err error) {
	o.update(func() {
		switch {
		case err == nil:
			o.fault, o.full, o.confirmed = nil, false, time.Now()
		case errors.Is(err, queue.ErrFull):
			o.fault, o.full = nil, true
		case errors.Is(err, queue.ErrNoStorage) && (o.fault == nil || o.fault.silent):
			o.fault = &storageFault{cause: steady(err), probe: queue.NewProbe(m)}
			signal(o.faulted)
		}
	})
}

// noteSilence records that m went unconfirmed. If another write has been confirmed
// since m was first sent, the broker is not at fault.
func (o *Outbox) noteSilence(m *queue.Message, sent time.Time, err error) {
	o.update(func() {
		if o.confirmed.Before(sent) && !o.silent() {
			o.fault = &storageFault{silent: true, cause: steady(err), probe: queue.NewProbe(m)}
			signal(o.faulted)
		}
	})
}

// silent must be called with mu held.
func (o *Outbox) silent() bool { return o.fault != nil && o.fault.silent }

func (o *Outbox) currentFault() *storageFault {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.fault
}

// probe finds the end of each storage fault, with no write of the app's, until ctx
// ends. A broker with no fault gets no probes: one that met a disk which was full
// for a moment would stop the stream until the broker's restart.
func (o *Outbox) probe(ctx context.Context, q *queue.Queue) {
	for ctx.Err() == nil {
		fault := o.currentFault()
		if fault == nil {
			select {
			case <-o.faulted:
			case <-ctx.Done():
			}
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, probeWithin)
		err := q.Probe(attempt, fault.probe)
		cancel()
		if errors.Is(err, queue.ErrTooLarge) {
			err = nil // the broker answers, and this probe can show no more
		}
		o.noteAnswer(fault.probe, err)
		pause(ctx, jittered(probeEvery))
	}
}
