package replay

import (
	"bytes"
	"slices"
	"testing"

	"github.com/breakwater-dev/breakwater/internal/agent/block"
)

func TestABodyIsKeptUpToItsLimitNotCountingFraming(t *testing.T) {
	body := bytes.Repeat([]byte("0123456789"), block.Size/4)
	var b Buffer
	defer b.Drop()
	b.Limit(100)
	b.Record(body[:7], 1)
	b.Record(body[7:], 99)
	if !b.Hold() || !bytes.Equal(bytes.Join(b.Pieces(), nil), body) {
		t.Fatal("a body at the limit was not kept whole")
	}
	// A retry has been decided on, and the sender has not yet stopped.
	b.Record([]byte("x"), 1)
	if b.Pieces().Len() != len(body)+1 {
		t.Fatal("a body that was held was dropped")
	}
	b.Limit(100)
	b.Record([]byte("x"), 1)
	if b.Hold() || shared.Load() != 0 {
		t.Errorf("a body over the limit was kept; %d bytes are in use", shared.Load())
	}
}

func TestBuffersShareOneLimit(t *testing.T) {
	record := func(b *Buffer, size int) bool {
		b.Limit(SharedLimit)
		b.Record(make([]byte, size), int64(size))
		return b.Hold()
	}
	var first, second, third Buffer
	defer third.Drop()
	if !record(&first, SharedLimit) || record(&second, 1) {
		t.Error("want the first body kept and the second not")
	}
	first.Drop()
	if !record(&third, 1) {
		t.Error("the memory was not given back")
	}
}

func TestAdoptedChainsAreKeptWithinTheLimitsLikeRecordedOnes(t *testing.T) {
	body := bytes.Repeat([]byte("0123456789"), 4000)
	for _, limit := range []int64{0, 20_000, 39_999, 40_000} {
		var b Buffer
		b.Limit(limit)
		for piece := range slices.Chunk(body, 20_000) {
			var chain block.Chain
			chain.Append(piece)
			b.Adopt(&chain)
			chain.Release()
		}
		b.End(false)
		if kept, ok := b.Copy(limit); ok != (limit == 40_000) || ok && !bytes.Equal(kept, body) {
			t.Errorf("at a limit of %d, %d bytes were kept: %v", limit, len(kept), ok)
		}
		if b.Drop(); shared.Load() != 0 {
			t.Errorf("at a limit of %d, %d bytes stay counted", limit, shared.Load())
		}
	}
}
