package executor

import (
	"slices"
	"testing"

	"github.com/breakwater-dev/breakwater/internal/outcome"
)

func TestOnlyAWriteThatCannotHappenTwiceIsQueued(t *testing.T) {
	all := Fallbacks{Failover: true, Cache: true, Queue: true, Static: true, StaticForWrites: true}
	for name, test := range map[string]struct {
		read, idempotent, sent, sentToFailover bool
		order                                  []Fallback
		refusal                                Skip
	}{
		"a read":                    {read: true, order: []Fallback{Failover, Cache, Static}},
		"never sent":                {order: []Fallback{Failover, Queue, Static}},
		"sent":                      {sent: true, order: []Fallback{Queue, Static}, refusal: SkipNotIdempotent},
		"sent and idempotent":       {sent: true, idempotent: true, order: []Fallback{Queue, Static}},
		"idempotent, and elsewhere": {idempotent: true, sentToFailover: true, order: []Fallback{Failover, Queue, Static}, refusal: SkipSentToFailover},
	} {
		c := &Call{Read: test.read, Idempotent: test.idempotent, sent: test.sent, result: outcome.Result{Outcome: outcome.Failure}, ended: true}
		if order, refusal := c.Fallbacks(all), c.QueueRefusal(test.sentToFailover); !slices.Equal(order, test.order) || refusal != test.refusal {
			t.Errorf("%s: got %v and %q", name, order, refusal)
		}
	}
}
