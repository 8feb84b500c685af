package queue

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestAFullDiskIsNotAFullStream(t *testing.T) {
	for description, want := range map[string]bool{
		"maximum bytes exceeded":                          true,
		"maximum messages exceeded":                       true,
		"write /data/msgs/1.blk: no space left on device": false,
	} {
		err := fmt.Errorf("nats: %w", &jetstream.APIError{ErrorCode: codeStoreFailed, Description: description})
		if atStreamLimit(err) != want {
			t.Errorf("%q is a limit of the stream: %t", description, !want)
		}
	}
}
