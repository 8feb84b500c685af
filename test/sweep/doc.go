// Package sweep plays faults to the real executor in virtual time, over a wide range of
// traffic, and beside no protection. It holds the built-in rules to their promise: an
// app serves what it would have served with no agent, and more where protection helps.
//
// To look at more cases than `make test` does, and see each:
//
//	go test ./test/sweep -cases 200 -v
package sweep
