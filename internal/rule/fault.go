package rule

import "time"

// Fault strikes Percent of the attempts before Until, to test the rules above it.
// It holds them back for Delay, or answers them with Status.
type Fault struct {
	Percent float64       `json:"percent"`
	Status  int           `json:"status,omitempty"`
	Delay   time.Duration `json:"delay,omitempty"`
	Until   time.Time     `json:"until"`
}

// Validate names the values that cannot be run.
func (f Fault) Validate() error {
	delays := f.Delay > 0 && f.Status == 0
	answers := f.Delay == 0 && f.Status >= 400 && f.Status <= 599
	return Require(f.Percent == 0 || delays || answers, "fault: needs a positive delay, or a status from 400 to 599")
}
