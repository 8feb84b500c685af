package cache

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/breakwater-dev/breakwater/internal/header"
)

type digest [sha256.Size]byte

// Key identifies one caller's view of one URL. The url is a path and query, so
// that a write reaches it under any of the dependency's names. The rest is
// hashed, so the store holds no credential.
type Key struct {
	url    string
	fields digest
}

// perRequest holds the fields that differ on every request and say nothing of
// who asks or for what. Baggage is not among them: it often names a tenant.
var perRequest = []string{
	"traceparent", "tracestate", "b3", "x-b3-traceid", "x-b3-spanid", "x-b3-parentspanid", "x-b3-sampled", "x-b3-flags",
	"uber-trace-id", "x-ot-span-context", "x-cloud-trace-context", "x-amzn-trace-id", "sentry-trace", "grpc-trace-bin",
	"x-datadog-trace-id", "x-datadog-parent-id", "x-datadog-sampling-priority", "x-datadog-tags",
	"x-request-id", "request-id", "x-correlation-id", "correlation-id",
	"x-ms-client-request-id", "amz-sdk-invocation-id", "amz-sdk-request",
}

// notSelecting holds the fields that say how an answer is to be checked or sent, and
// not which answer is wanted.
var notSelecting = []string{
	"if-none-match", "if-modified-since", "if-match", "if-unmodified-since", "if-range", "cache-control", "pragma",
	"connection", "keep-alive", "proxy-connection", "te", "http2-settings", "content-length", "expect", "priority",
}

// selects reports whether a request's field may decide which answer it gets.
func selects(field header.Field, ignore []string) bool {
	same := func(name string) bool { return header.Is(name, field.Name) }
	switch {
	case same("range"): // APIs that page with other units answer each page with a 200
		_, inBytes := cutBytesUnit(field.Value)
		return !inBytes
	case same("upgrade") && header.Is(field.Value, "h2c"): // Java adds it to ordinary requests
		return false
	}
	return !slices.ContainsFunc(perRequest, same) && !slices.ContainsFunc(notSelecting, same) && !slices.ContainsFunc(ignore, same)
}

// newKey covers the host, and every field that may select the answer.
func newKey(host, url string, request header.List, ignore []string) Key {
	return Key{url: url, fields: digestOf(host, request, func(field header.Field) bool { return selects(field, ignore) })}
}

// variantOf covers the request's fields that a response's Vary names. The dependency
// knows best, so they count even if the key leaves them out (RFC 9111, section 4.1).
func variantOf(request, response header.List) digest {
	if response.Get("vary") == "" {
		return digest{}
	}
	return digestOf("", request, func(field header.Field) bool { return response.Has("vary", field.Name) })
}

// digestOf covers the chosen fields, whatever the case of their names and the order
// among different names.
func digestOf(host string, fields header.List, chosen func(header.Field) bool) digest {
	kept := make(header.List, 0, 32).With(":host", host)
	for _, field := range fields {
		if chosen(field) {
			kept = kept.With(strings.ToLower(field.Name), field.Value)
		}
	}
	slices.SortStableFunc(kept, func(a, b header.Field) int { return strings.Compare(a.Name, b.Name) })
	text := make([]byte, 0, 1024)
	for _, field := range kept {
		text = append(binary.AppendUvarint(text, uint64(len(field.Name))), field.Name...)
		text = append(binary.AppendUvarint(text, uint64(len(field.Value))), field.Value...)
	}
	return sha256.Sum256(text)
}
