package classify

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/outcome"
)

func always(value string) Field { return func(string) string { return value } }

func TestAnswersAreJudgedAsDocumented(t *testing.T) {
	rules := Default()
	for _, test := range []struct {
		statuses, codes []int
		want            outcome.Result
	}{
		{[]int{200, 304, 404, 408, 501}, []int{0, 1, 3, 5, 12, 16}, outcome.Result{Outcome: outcome.Success}},
		{[]int{500, 505, 599}, []int{2, 4, 13, 15}, outcome.Result{Outcome: outcome.Failure}},
		{[]int{502, 503, 504}, []int{14}, outcome.Result{Outcome: outcome.Failure, Retryable: true}},
		{[]int{429}, nil, outcome.Result{Outcome: outcome.Neutral, Retryable: true}},
		{nil, []int{8}, outcome.Result{Outcome: outcome.Neutral}},
	} {
		for _, status := range test.statuses {
			if got := rules.HTTP(status, always("")); got != test.want {
				t.Errorf("status %d: got %+v", status, got)
			}
		}
		for _, code := range test.codes {
			if got := rules.GRPC(code, always("")); got != test.want {
				t.Errorf("code %d: got %+v", code, got)
			}
		}
	}
}

// dapr#5872
func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rules, soon := Default(), time.Now().UTC().Add(7*time.Second)
		for value, want := range map[string]time.Duration{
			"3":                          3 * time.Second,
			soon.Format(http.TimeFormat): 7 * time.Second,
			soon.Format(time.ANSIC):      7 * time.Second,
			strings.Repeat("9", 30):      (1<<32 - 1) * time.Second,
			"-1":                         0,
			"1.5":                        0,
			"soon":                       0,
		} {
			if got := rules.HTTP(http.StatusTooManyRequests, always(value)); got.RetryAfter != want || !got.Retryable {
				t.Errorf("%q: got %+v, want %v", value, got, want)
			}
		}
	})
}

func TestAPushbackIsADelayOrAVeto(t *testing.T) {
	rules := Default()
	if got := rules.GRPC(GRPCUnavailable, always("250")); got.RetryAfter != 250*time.Millisecond || !got.Retryable {
		t.Errorf("a delay: got %+v", got)
	}
	if rules.GRPC(GRPCUnavailable, always("-1")).Retryable {
		t.Error("a veto was ignored")
	}
}
