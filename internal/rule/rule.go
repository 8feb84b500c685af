// Package rule defines each resilience rule once: its settings, their built-in
// values and their validation. The Go library takes these structs from its user,
// an agent's document holds them, and the executor runs them.
//
// Values here are final, so a zero limit means that there is none. [Overlay] turns
// what somebody wrote into final values.
//
// A field's json tag is its name in a document. Its explain tag says how
// `kubectl breakwater explain` shows it: first its name in a policy, if that
// differs ("-" hides it, and "." puts a struct's fields beside it), and then any of
// these options:
//
//	always    show it even if it is zero
//	requests  it does not apply to TCP connections
//	grpc      it holds gRPC codes, and applies to gRPC calls alone
//	classic   it applies to a Classic breaker alone
//	size      it is a number of bytes
package rule

import (
	"errors"
	"reflect"
)

// Off is what to write for a number that has a built-in value and should be zero:
// no timeout, no jitter, no retry budget.
const Off = -1

// Overlay returns the struct base with each field replaced that is not zero in
// written. A number that is written as Off becomes zero.
func Overlay[Rule any](base, written Rule) Rule {
	into := reflect.ValueOf(&base).Elem()
	for field, value := range reflect.ValueOf(written).Fields() {
		switch {
		case value.CanInt() && value.Int() == Off:
			into.FieldByIndex(field.Index).SetZero()
		case !value.IsZero():
			into.FieldByIndex(field.Index).Set(value)
		}
	}
	return base
}

// Require returns an error with the message unless ok.
func Require(ok bool, message string) error {
	if ok {
		return nil
	}
	return errors.New(message)
}
