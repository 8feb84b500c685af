package resilience_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/breakwater-dev/breakwater/pkg/resilience"
)

func ExampleDo() {
	policy := resilience.DefaultPolicy()
	policy.Timeouts.Response = 500 * time.Millisecond
	guard, err := resilience.NewGuard(policy, nil)
	if err != nil {
		log.Fatal(err)
	}

	attempts := 0
	price, err := resilience.Do(context.Background(), guard, resilience.Idempotent, func(context.Context) (int, error) {
		attempts++
		if attempts == 1 {
			return 0, errors.New("connection reset")
		}
		return 42, nil
	})
	fmt.Println(price, err, attempts)
	// Output: 42 <nil> 2
}

func ExampleDo_circuitOpen() {
	guard, err := resilience.NewGuard(resilience.DefaultPolicy(), func(status resilience.Status) {
		fmt.Printf("%s: %s\n", status.State, status.Reason)
	})
	if err != nil {
		log.Fatal(err)
	}

	for range 21 {
		_, err := resilience.Do(context.Background(), guard, resilience.AtMostOnce, func(context.Context) (string, error) {
			return "", errors.New("internal error")
		})
		if errors.Is(err, resilience.CircuitOpen) {
			fmt.Println("not sent")
		}
	}
	// Output:
	// Open: 20 consecutive failures (last: failed)
	// not sent
}
