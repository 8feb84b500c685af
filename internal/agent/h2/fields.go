package h2

import (
	"encoding/binary"
	"slices"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/breakwater-dev/breakwater/internal/header"
)

const (
	// maxBlock is where a block of fields costs its sender the connection. It is
	// well above header.MaxBytes, which costs only the stream.
	maxBlock = 4 * header.MaxBytes
	// frameHeaderSize counts against it, so that empty frames do too.
	frameHeaderSize = 9
	// mostRoom bounds the room that is made for a block's fields in advance.
	mostRoom = 64
)

var pseudoFields = []string{":status", ":method", ":path", ":scheme", ":authority", ":protocol"}

// head is a block of fields.
type head struct {
	// fields begin with the pseudo-fields, and regular is the rest.
	fields, regular header.List
	// ends says that the message has nothing more.
	ends bool
}

// edited returns a request's fields after the edits. Host stands for ":authority" too.
func (h head) edited(edits header.Edits) header.List {
	pseudo := h.fields[:len(h.fields)-len(h.regular)]
	fields := append(make(header.List, 0, len(h.fields)+len(edits)), pseudo...)
	for _, edit := range edits {
		name := strings.ToLower(edit.Name)
		i := slices.IndexFunc(pseudo, func(f header.Field) bool { return f.Name == name || f.Name == ":authority" && name == "host" })
		switch {
		case i >= 0:
			fields[i].Value = edit.Value
		case edit.Value != "" && name[0] != ':':
			fields = fields.With(name, edit.Value)
		}
	}
	for _, field := range h.regular {
		if !edits.Touch(field.Name) {
			fields = append(fields, field)
		}
	}
	return fields
}

// fieldReader decodes a connection's blocks of fields, and checks them as RFC 9113,
// sections 8.2 and 8.3, asks. The framer can do that too, at twice the cost.
type fieldReader struct {
	decoder *hpack.Decoder
	// room is how many fields recent blocks have had.
	room int
	partial
}

// partial is the block that is being read.
type partial struct {
	fields header.List
	ends   bool
	// pseudo has a bit for each of pseudoFields that has come, and leading counts them.
	pseudo, leading int
	encoded, size   int
	err             error
}

func (r *fieldReader) init() {
	r.decoder = hpack.NewDecoder(headerTableSize, r.add)
	r.decoder.SetMaxStringLength(maxBlock)
}

// read takes in a frame's part of a block. An error ends the connection.
func (r *fieldReader) read(fragment []byte, last bool) error {
	if r.encoded += frameHeaderSize + len(fragment); r.encoded > 2*maxBlock {
		return http2.ConnectionError(http2.ErrCodeProtocol)
	}
	if r.fields == nil {
		r.fields = make(header.List, 0, r.room)
	}
	_, err := r.decoder.Write(fragment)
	if err != nil || last && r.decoder.Close() != nil {
		return http2.ConnectionError(http2.ErrCodeCompression)
	}
	return nil
}

func (r *fieldReader) add(field header.Field) {
	r.size += len(field.Name) + len(field.Value)
	switch {
	case r.size > header.MaxBytes || r.size+len(r.fields)*int(header.Field{}.Size()) > maxBlock:
		r.err = header.ErrTooLarge
	case !header.ValidValue(field.Value) || !r.validName(field):
		r.err = errMalformed
	default:
		r.fields = append(r.fields, field)
		return
	}
	r.decoder.SetEmitEnabled(false) // the rest is decoded only to keep the table in step
}

func (r *fieldReader) validName(field header.Field) bool {
	if !field.IsPseudo() {
		return header.LowerCaseName(field.Name) && !header.HopByHop(field.Name)
	}
	i := slices.Index(pseudoFields, field.Name)
	if i < 0 || r.leading < len(r.fields) || r.pseudo&(1<<i) != 0 {
		return false
	}
	r.pseudo, r.leading = r.pseudo|1<<i, r.leading+1
	return r.pseudo&1 == 0 || r.leading == 1 // a status stands alone
}

// finish returns the block. With an error, which concerns only its stream, it has no fields.
func (r *fieldReader) finish() (head, error) {
	p := r.partial
	r.partial, r.room = partial{}, min(max(len(p.fields), r.room-1), mostRoom)
	r.decoder.SetEmitEnabled(true)
	if p.err != nil {
		return head{ends: p.ends}, p.err
	}
	return head{fields: p.fields, regular: p.fields[p.leading:], ends: p.ends}, nil
}

// noTable is HPACK's announcement that the sender keeps no table (RFC 7541, section 6.3).
const noTable = 0x20

// The first bytes of a literal field (RFC 7541, sections 6.2.2 and 6.2.3).
const withoutIndexing, neverIndexed = 0x00, 0x10

// appendField encodes a field as a plain literal (RFC 7541, section 6.2.2), so that a
// head takes about the bytes that it would in HTTP/1.1. Compressing it would be a
// seventh of a call's cost, and give one caller's fields a bearing on another's size.
func appendField(block []byte, field *header.Field) []byte {
	kind := byte(withoutIndexing)
	if field.Sensitive {
		kind = neverIndexed
	}
	return appendString(appendString(append(block, kind), field.Name), field.Value)
}

func appendString(block []byte, s string) []byte {
	const prefix = 1<<7 - 1
	if len(s) < prefix {
		return append(append(block, byte(len(s))), s...)
	}
	return append(binary.AppendUvarint(append(block, prefix), uint64(len(s)-prefix)), s...)
}

// appendOwnField is appendField for one of the agent's, whose name may have capitals.
func appendOwnField(block []byte, field *header.Field) []byte {
	block = appendString(append(block, withoutIndexing), field.Name)
	name := block[len(block)-len(field.Name):]
	for i, c := range name {
		if c >= 'A' && c <= 'Z' {
			name[i] += 'a' - 'A'
		}
	}
	return appendString(block, field.Value)
}
