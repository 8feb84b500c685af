package queue

import (
	"slices"
	"strings"

	"github.com/breakwater-dev/breakwater/internal/header"
)

// Selection is what becomes of a request's fields in a queue. Its lists of names
// are sorted and in lower case.
type Selection struct {
	Stored header.List
	// Dropped names the fields that the policy leaves out.
	Dropped []string
	// Undecided names the credentials that the policy neither keeps nor drops. To store
	// one could leak it, and a delivery without it could never succeed, so a write
	// that has any is not queued.
	Undecided []string
}

// Select sorts a request's end-to-end fields by the names to keep and to drop.
func Select(fields header.List, keep, drop []string) Selection {
	var s Selection
	for _, field := range endToEnd(fields) {
		same := func(name string) bool { return header.Is(name, field.Name) }
		switch {
		case slices.ContainsFunc(drop, same):
			s.Dropped = append(s.Dropped, strings.ToLower(field.Name))
		case slices.ContainsFunc(keep, same), field.Value == "", !Credential(field.Name):
			s.Stored = s.Stored.With(field.Name, field.Value)
		default:
			s.Undecided = append(s.Undecided, strings.ToLower(field.Name))
		}
	}
	slices.Sort(s.Dropped)
	slices.Sort(s.Undecided)
	return Selection{Stored: s.Stored, Dropped: slices.Compact(s.Dropped), Undecided: slices.Compact(s.Undecided)}
}

// PerHop reports whether a field describes a connection or frames a message. Such
// a field is never stored, whatever the policy says.
func PerHop(name string) bool {
	switch strings.ToLower(name) {
	case "host", "content-length", "expect", "te", "trailer", "proxy-authorization":
		return true
	}
	return header.HopByHop(name)
}

// endToEnd leaves out the PerHop fields, and those that Connection names.
func endToEnd(fields header.List) (kept header.List) {
	options := map[string]bool{}
	for option := range fields.Members("connection") {
		options[strings.ToLower(option)] = true
	}
	for _, field := range fields {
		if !PerHop(field.Name) && !options[strings.ToLower(field.Name)] {
			kept = append(kept, field)
		}
	}
	return kept
}

var (
	// secretParts make a credential of any name that holds one.
	secretParts = []string{
		"authoriz", "authenticat", "cookie", "token", "secret", "passw", "credential", "session", "signature",
		"assertion", "bearer", "jwt", "hmac", "csrf", "xsrf", "oidc", "apikey", "accesskey",
	}
	// secretWords do so only as whole words: "X-Auth", but not "X-Author".
	secretWords = []string{"auth", "oauth", "key", "pass", "pwd", "pin", "otp", "sig", "dpop"}
	// plainUses are the words after which "key" or "token" is no secret.
	plainUses = []string{
		"idempotency", "idempotence", "dedup", "deduplication", "partition", "routing", "shard", "ordering", "cache",
		"page", "continuation", "fencing",
	}
)

// Credential reports whether a field's name suggests that its value is one.
func Credential(name string) bool {
	previous := ""
	for word := range strings.FieldsFuncSeq(strings.ToLower(name), func(r rune) bool { return r == '-' || r == '_' || r == '.' }) {
		plain := (word == "key" || word == "token") && slices.Contains(plainUses, previous)
		holds := func(part string) bool { return strings.Contains(word, part) }
		if !plain && (slices.Contains(secretWords, word) || slices.ContainsFunc(secretParts, holds)) {
			return true
		}
		previous = word
	}
	return false
}
