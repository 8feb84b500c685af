package operation

import (
	"maps"
	"strings"
	"sync"
	"time"
)

const (
	// MaxOperations bounds a table's HTTP operations, and its gRPC methods. Further
	// calls share one operation.
	MaxOperations = 256
	// Overflow is the name of that one.
	Overflow = "(other)"

	// maxValues is how many words may follow the same segments. Further ones are blanked.
	maxValues = 64
	// maxDepth segments of a path count. The rest is ignored.
	maxDepth = 8
	// A full table makes room, at most every forgetAfter, by dropping the operations
	// that had no call since it last did.
	forgetAfter = time.Minute
)

// Table finds the operation of each call that matches no route. The zero value is
// empty. It is safe for concurrent use.
type Table struct {
	mu sync.Mutex
	// paths has a child for each HTTP method, and methods one for each gRPC method.
	paths, methods tree
}

// tree holds a bounded number of operations.
type tree struct {
	root     node
	size     int
	overflow *Operation
	swept    time.Time
}

// node is an HTTP method or one segment of a path, or else a whole gRPC method.
type node struct {
	parent   *node
	segment  string
	children map[string]*node
	// operation is that of the calls that end here, or nil. used says that it has had
	// one since the last sweep.
	operation *Operation
	used      bool

	// crowded says that more than maxValues words have followed this node.
	crowded bool
	// firstIDs is a hash of the blanked segments above, in the first call that came
	// here. common says that a later call had others.
	firstIDs uint64
	common   bool
}

// HTTP returns the operation of a request. target is its path and query.
func (t *Table) HTTP(method, target string) *Operation {
	t.mu.Lock()
	defer t.mu.Unlock()
	path, _, _ := strings.Cut(target, "?")
	return t.paths.find(func(grow bool) *node {
		n := t.paths.root.walk(knownMethod(method), path, grow)
		if n != nil && n.operation == nil && grow {
			n.operation = &Operation{table: t, node: n}
		}
		return n
	})
}

// GRPC returns the operation of a call to path, which is "/package.Service/Method".
func (t *Table) GRPC(path string) *Operation {
	if !isGRPCMethod(path) {
		return t.HTTP("POST", path)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.methods.find(func(grow bool) *node {
		n := t.methods.root.child(path, grow)
		if n != nil && n.operation == nil {
			n.operation = Named(n.segment)
		}
		return n
	})
}

// find returns the operation that lookup leads to, and lets it add one if there is room.
func (t *tree) find(lookup func(grow bool) *node) *Operation {
	n := lookup(false)
	if n == nil || n.operation == nil {
		if !t.makeRoom() {
			return t.overflow
		}
		n = lookup(true)
		t.size++
	}
	n.used = true
	return n.operation
}

func (t *tree) makeRoom() bool {
	if t.size >= MaxOperations && time.Since(t.swept) >= forgetAfter {
		t.size, t.swept = t.root.sweep(), time.Now()
	}
	if t.size >= MaxOperations && t.overflow == nil {
		t.overflow = Named(Overflow)
		t.overflow.SawStream() // it stands for any number of methods
	}
	return t.size < MaxOperations
}

// sweep drops what was not used since the last sweep, and counts the operations left.
func (n *node) sweep() (left int) {
	if !n.used {
		n.operation = nil
	}
	n.used = false
	maps.DeleteFunc(n.children, func(_ string, child *node) bool {
		below := child.sweep()
		left += below
		return below == 0
	})
	if n.operation != nil {
		left++
	}
	return left
}

// child returns nil if there is none for the segment, unless grow.
func (n *node) child(segment string, grow bool) *node {
	child := n.children[segment]
	if child == nil && grow {
		if n.children == nil {
			n.children = map[string]*node{}
		}
		child = &node{parent: n, segment: strings.Clone(segment)} // a part of the request would pin all of it
		n.children[child.segment] = child
	}
	return child
}
