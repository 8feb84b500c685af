package outbox

import (
	"errors"
	"log/slog"
	"math"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/metrics"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/queue"
)

func TestDelayDoublesUpToItsCapAndObeysRetryAfter(t *testing.T) {
	for _, test := range []struct {
		turn               uint64
		asked, least, most time.Duration
	}{
		{1, 0, time.Second / 2, 3 * time.Second / 2},
		{3, time.Second, 2 * time.Second, 6 * time.Second},
		{math.MaxUint64, 0, 30 * time.Second, 90 * time.Second},
		{1, 10 * time.Minute, 10 * time.Minute, 10 * time.Minute},
		{1, math.MaxInt64, time.Hour, time.Hour},
	} {
		if got := delay(test.turn, test.asked); got < test.least || got > test.most {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestAnOutageReadsTheSameFromAnyLocalPort(t *testing.T) {
	at := func(port int) net.Addr { return &net.TCPAddr{IP: net.IPv4(10, 0, 0, 1), Port: port} }
	got := steady(&net.OpError{Op: "read", Net: "tcp", Source: at(50123), Addr: at(4222), Err: os.ErrDeadlineExceeded})
	if want := "read tcp 10.0.0.1:4222: i/o timeout"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyASilenceWithNoOtherConfirmationIsAFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := New(Surroundings{
			Lifetime: t.Context(), Log: slog.New(slog.DiscardHandler), Counters: metrics.NewRegistry(func() metrics.Snapshot { return metrics.Snapshot{} }).Queue("p", "d"), Changed: func() {},
		}, agentconfig.QueueStore{}, nil)
		m, sent := new(queue.Message), time.Now()
		time.Sleep(time.Second)
		o.noteAnswer(m, nil)
		time.Sleep(time.Second)
		o.noteSilence(m, sent, errors.New("no answer"))
		if problem := o.Problem(); problem != "" {
			t.Errorf("one write among confirmed ones gave %q", problem)
		}
		o.noteSilence(m, time.Now(), errors.New("no answer"))
		if problem := o.Problem(); !strings.Contains(problem, "does not confirm") {
			t.Errorf("a write with none confirmed since gave %q", problem)
		}
	})
}
