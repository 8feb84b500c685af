package main

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// period is a healthy warm-up, and the time after it that is measured. The fault
// begins between them, at time zero.
type period struct{ warmUp, length time.Duration }

// traffic is the calls that are wanted, however long they take.
type traffic struct {
	flows []flow
	// callers share each flow evenly. Each has an agent or an HAProxy of its own. Zero is one.
	callers int
	// steady calls come at equal intervals, and others at random times.
	steady bool
}

// flow is one kind of call.
type flow struct {
	perSecond  int
	dependency int
	// Each call picks one of the operations, and an item from 1 to items, if there are any.
	operations []string
	items      int
	// A background flow is left out of the figures. A surge begins with the fault.
	background, surge bool
}

// call is planned, and later holds what became of it. Its times count from the fault.
type call struct {
	request
	flow   *flow
	caller int
	due    time.Duration

	began, took time.Duration
	status      int
	// attempts counts those that reached the dependency.
	attempts int
}

type calls []*call

// plan returns the calls in order of time, with ids from 1. They are the same each time.
func (t traffic) plan(p period) (all calls) {
	for i := range t.flows {
		f := &t.flows[i]
		random := rand.New(rand.NewPCG(1, uint64(i)))
		due := -p.warmUp
		if f.surge {
			due = 0
		}
		for due < p.length {
			c := &call{flow: f, caller: random.IntN(max(t.callers, 1)), due: due}
			if len(f.operations) > 0 {
				c.operation = f.operations[random.IntN(len(f.operations))]
			}
			if f.items > 0 {
				c.item = 1 + random.IntN(f.items)
			}
			all = append(all, c)

			gap := time.Second / time.Duration(f.perSecond)
			if !t.steady {
				gap = time.Duration(random.ExpFloat64() * float64(gap))
			}
			due += gap
		}
	}
	slices.SortStableFunc(all, func(a, b *call) int { return cmp.Compare(a.due, b.due) })
	for i, c := range all {
		c.id = i + 1
	}
	return all
}

func (t traffic) perSecond() (sum int) {
	for _, f := range t.flows {
		sum += f.perSecond
	}
	return sum
}

func (t traffic) dependencies() (n int) {
	for _, f := range t.flows {
		n = max(n, f.dependency+1)
	}
	return n
}

// offer makes each call when it is due, and returns when all have ended.
func (all calls) offer(ctx context.Context, faultBegins time.Time, timeout time.Duration, do caller) {
	var underWay sync.WaitGroup
	defer underWay.Wait()
	for _, c := range all {
		if !rig.Sleep(ctx, time.Until(faultBegins.Add(c.due))) {
			return
		}
		underWay.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			c.began = time.Since(faultBegins)
			c.status = do(ctx, c)
			c.took = time.Since(faultBegins) - c.began
		})
	}
}
