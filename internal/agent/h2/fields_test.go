package h2

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/breakwater-dev/breakwater/internal/header"
)

func encode(fields ...string) (block []byte) {
	for pair := range slices.Chunk(fields, 2) {
		block = appendField(block, &header.Field{Name: pair[0], Value: pair[1]})
	}
	return block
}

// Each block is read twice, so that the second may refer to the first's table.
func FuzzFieldsAreReadAsTheFramerReadsThem(f *testing.F) {
	for _, block := range [][]byte{
		encode(":method", "GET", ":path", "/", "a", "b"), encode(":status", "200"), encode(),
		encode("a", "b", ":path", "/"), encode(":path", "/", ":path", "/"), encode(":status", "200", ":path", "/"),
		encode(":path", "/", ":status", "200"), encode(":other", ""), encode("A", "b"), encode("", "b"), encode("a", "b\r\nc: d"),
		encode("a", "\x01"), encode("connection", "close"), []byte("\x82\x40\x01a\x01b\xbe"), []byte("\x40\x01A\x01b\x40\x01c\x01d\xbf"), []byte("\x00\x05a"),
	} {
		f.Add(block, uint8(3))
	}
	f.Fuzz(func(t *testing.T, block []byte, cut uint8) {
		if len(block) > 256 { // the limits differ, and have tests of their own
			block = block[:256]
		}
		var wire bytes.Buffer
		framer, ours := http2.NewFramer(&wire, &wire), new(fieldReader)
		framer.ReadMetaHeaders = hpack.NewDecoder(headerTableSize, nil)
		ours.init()
		for range 2 {
			_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block, EndHeaders: true})
			frame, theirErr := framer.ReadFrame()
			at := min(int(cut), len(block))
			if ours.read(block[:at], false) != nil || ours.read(block[at:], true) != nil {
				if theirErr == nil {
					t.Fatal("only the framer can decode it")
				}
				return
			}
			got, err := ours.finish()
			// The framer refuses every control character, and RFC 9113, section 8.2.1, only three.
			if slices.ContainsFunc(got.fields, func(f header.Field) bool { return strings.ContainsAny(f.Value, "\x00\r\n") }) {
				t.Fatalf("got %v", got.fields)
			}
			if slices.ContainsFunc(got.fields, func(f header.Field) bool { return !httpguts.ValidHeaderFieldValue(f.Value) }) {
				return
			}
			var want header.List
			if theirErr == nil {
				want = frame.(*http2.MetaHeadersFrame).Fields
			}
			valid := theirErr == nil && !slices.ContainsFunc(want, func(f header.Field) bool { return header.HopByHop(f.Name) })
			if valid != (err == nil) || valid && (!slices.Equal(got.fields, want) || slices.ContainsFunc(got.regular, header.Field.IsPseudo)) {
				t.Fatalf("got %v, %v; the framer has %v, %v", got.fields, err, want, theirErr)
			}
		}
	})
}

func TestHPACKReadsWhatIsWritten(t *testing.T) {
	for _, length := range []int{0, 1, 126, 127, 128, 254, 255, 16510, 16511, header.MaxBytes} {
		theirs := header.Field{Name: "a" + strings.Repeat("b", length), Value: strings.Repeat("C", length), Sensitive: length%2 == 0}
		own := header.Field{Name: strings.ToUpper(theirs.Name), Value: theirs.Value}
		got, err := hpack.NewDecoder(headerTableSize, nil).DecodeFull(appendOwnField(appendField([]byte{noTable}, &theirs), &own))
		if own.Name = theirs.Name; err != nil || !slices.Equal(got, []header.Field{theirs, own}) {
			t.Errorf("at a length of %d: %.200v, %v", length, got, err)
		}
	}
}

func TestABlockThatNeverEndsCostsTheConnection(t *testing.T) {
	var r fieldReader
	r.init()
	for range maxBlock {
		if r.read(nil, false) != nil {
			return
		}
	}
	t.Error("empty frames were taken without end")
}
