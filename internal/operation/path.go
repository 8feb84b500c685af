package operation

import (
	"hash/maphash"
	"net/http"
	"slices"
	"strings"
)

const (
	// blank stands for a segment that varies, or that could be somebody's data.
	blank = "*"
	// maxWord is the longest segment that is taken for a word.
	maxWord = 40
	// maxMethod is the longest path that is taken for a gRPC method.
	maxMethod = 200
)

var seed = maphash.MakeSeed()

// walk follows a request from the root of a tree. It returns nil if a node is
// missing, unless grow.
func (n *node) walk(method, path string, grow bool) *node {
	n = n.child(method, grow)
	var ids uint64 // a hash of the segments that were blanked
	for depth := 0; n != nil && path != "" && depth < maxDepth; {
		var segment string
		segment, path, _ = strings.Cut(path, "/")
		if segment == "" {
			continue
		}
		depth++
		if n.children[segment] == nil && (!isWord(segment) || !n.hasRoom()) {
			ids = 31*ids + maphash.String(seed, segment)
			segment = blank
		}
		n = n.child(segment, grow)
		if n != nil {
			n.noteIDs(ids)
		}
	}
	return n
}

func (n *node) hasRoom() bool {
	n.crowded = n.crowded || len(n.children) >= maxValues
	return !n.crowded
}

func (n *node) noteIDs(ids uint64) {
	if n.firstIDs == 0 {
		n.firstIDs = ids
	}
	n.common = n.common || ids != n.firstIDs
}

// name returns such as "GET /api/v1/users/*/orders".
//
// A word may be a user's name as well as a part of the API, and one call does not
// tell which. So a name shows only a path's first word, after any prefix such as
// "/api/v1", and words that follow different ids.
func (n *node) name() string {
	var nodes []*node
	for ; n.parent != nil; n = n.parent {
		nodes = append(nodes, n)
	}
	slices.Reverse(nodes)
	var shown []string
	first := true
	for _, n := range nodes[1:] {
		prefix := first && isPrefix(n.segment)
		if prefix || !n.parent.crowded && (first || n.common && n.parent.segment == blank) {
			shown = append(shown, n.segment)
		} else {
			shown = append(shown, blank)
		}
		first = prefix
	}
	return nodes[0].segment + " /" + strings.Join(shown, "/")
}

// isWord reports whether a segment looks like a part of an API, such as "orders",
// "getPrice", "oauth2" or "index.html", and not like an id, a token or an address.
func isWord(segment string) bool {
	if len(segment) > maxWord || !isLetter(segment[0]) && segment[0] != '_' && segment[0] != '.' {
		return false
	}
	var digits, capitals, hex int
	for _, c := range []byte(segment) {
		switch {
		case isDigit(c):
			digits++
		case c >= 'A' && c <= 'Z':
			capitals++
		case c >= 'a' && c <= 'f':
			hex++
		case !isLetter(c) && c != '-' && c != '_' && c != '.':
			return false
		}
	}
	lettersOfAHash := len(segment) >= 8 && digits+hex == len(segment)
	return isPrefix(segment) || digits <= 1 && capitals <= 1+len(segment)/5 && !lettersOfAHash
}

// isPrefix reports whether a segment is one that APIs put before their first word:
// "api", or a version such as "v1" or "v2beta1".
func isPrefix(segment string) bool {
	switch segment {
	case "api", "apis", "rest", "rpc", "internal", "public":
		return true
	}
	const digits = "0123456789"
	version, ok := strings.CutPrefix(segment, "v")
	stage := strings.Trim(version, digits+".")
	return ok && version != "" && len(version) <= 10 && isDigit(version[0]) && (stage == "" && len(version) <= 4 || stage == "alpha" || stage == "beta")
}

func isGRPCMethod(path string) bool {
	service, method, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return len(path) <= maxMethod && strings.HasPrefix(path, "/") && isIdentifier(service) && isIdentifier(method)
}

func isIdentifier(name string) bool {
	for _, c := range []byte(name) {
		if !isLetter(c) && !isDigit(c) && c != '_' && c != '.' {
			return false
		}
	}
	return name != "" && !isDigit(name[0])
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return c >= '0' && c <= '9' }

// knownMethod blanks a method that no standard has, since it could be any text.
func knownMethod(method string) string {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		http.MethodOptions, http.MethodConnect, http.MethodTrace, "QUERY":
		return method
	}
	return blank
}
