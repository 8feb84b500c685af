package window

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestAWindowAgreesWithAListOfEvents(t *testing.T) {
	const length = 10 * time.Second
	random, now := rand.New(rand.NewPCG(3, 4)), time.Now()
	var (
		w      Window
		events []time.Time
	)
	within := func(d time.Duration) int {
		first, _ := slices.BinarySearchFunc(events, now.Add(-d), time.Time.Compare)
		return len(events) - first
	}
	for range 5000 {
		now = now.Add(time.Duration(random.ExpFloat64() * random.ExpFloat64() * float64(time.Second)))
		events = append(events, now)
		if got := w.Add(now, length, Counts{Calls: 1}).Calls; got < within(length*9/10) || got > within(length) {
			t.Fatalf("counted %d, want from %d to %d", got, within(length*9/10), within(length))
		}
	}
}
