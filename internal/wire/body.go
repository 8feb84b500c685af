package wire

import (
	"errors"
	"math"

	"golang.org/x/net/http/httpguts"

	"github.com/breakwater-dev/breakwater/internal/header"
)

const (
	// maxChunkLine bounds a chunk's size with its extensions.
	maxChunkLine = 4 << 10
	// maxTrailers bounds the trailer section like a head.
	maxTrailers = header.MaxBytes
	// maxChunkSize leaves room for one more digit in an int64, and no size is
	// written with more than maxSizeDigits.
	maxChunkSize  = 1<<59 - 1
	maxSizeDigits = 16
)

// ErrChunked means that a chunked body breaks its grammar or a limit.
var ErrChunked = errors.New("malformed chunked body")

type bodyState uint8

const (
	done bodyState = iota
	sizedData
	untilClose
	malformed

	chunkSize
	chunkSpace // between a size and its extensions
	chunkExtension
	chunkSizeLF
	chunkData
	chunkDataCR
	chunkDataLF
	trailerStart
	trailerName
	trailerValue
	trailerLF
	finalLF
)

// Body follows a message's body through the bytes of a connection, which may
// come in any pieces. The zero value is a body that has ended.
type Body struct {
	state    bodyState
	left     int64 // of the body, or of the chunk
	length   int   // so far, of the chunk line or the trailer section
	payload  int64
	trailers bool
}

func sized(length int64) Body {
	if length == 0 {
		return Body{}
	}
	return Body{state: sizedData, left: length}
}

// Done reports whether the body has ended.
func (b *Body) Done() bool { return b.state == done }

// UntilClose reports whether only the end of the connection ends the body.
func (b *Body) UntilClose() bool { return b.state == untilClose }

// Payload returns how much content has been scanned, not counting framing.
func (b *Body) Payload() int64 { return b.payload }

// Declared returns how much content the sender has announced so far.
func (b *Body) Declared() int64 { return b.payload + b.left }

// HasTrailers reports whether any trailer field has been scanned.
func (b *Body) HasTrailers() bool { return b.trailers }

// Ahead returns how many of the next bytes are known to be content.
func (b *Body) Ahead() int64 {
	switch b.state {
	case sizedData, chunkData:
		return b.left
	case untilClose:
		return math.MaxInt64
	default:
		return 0
	}
}

// Skip passes over n bytes, which must be Ahead.
func (b *Body) Skip(n int) {
	b.payload += int64(n)
	if n == 0 || b.state == untilClose {
		return
	}
	b.left -= int64(n)
	if b.left == 0 {
		b.state = pick(b.state == chunkData, chunkDataCR, done)
	}
}

// Scan returns how many bytes at the start of p belong to the body. content,
// unless nil, is shown those that are not framing.
func (b *Body) Scan(p []byte, content func([]byte)) (n int, err error) {
	for n < len(p) && b.state != done {
		ahead := b.Ahead()
		if ahead == 0 {
			if b.state == malformed || !b.step(p[n]) {
				b.state = malformed
				return n, ErrChunked
			}
			n++
			continue
		}
		piece := p[n:][:min(int64(len(p)-n), ahead)]
		if content != nil {
			content(piece)
		}
		b.Skip(len(piece))
		n += len(piece)
	}
	return n, nil
}

// step takes one byte of framing (RFC 9112, section 7.1). Lines end in CRLF
// only: recipients that disagree on a bare LF can be made to split a message.
func (b *Body) step(c byte) bool {
	b.length++
	switch b.state {
	case chunkSize, chunkSpace, chunkExtension:
		return b.stepSize(c) && b.length <= maxChunkLine
	case chunkSizeLF:
		b.state, b.length = pick(b.left > 0, chunkData, trailerStart), 0
		return c == '\n'
	case chunkDataCR:
		b.state = chunkDataLF
		return c == '\r'
	case chunkDataLF:
		b.state, b.length = chunkSize, 0
		return c == '\n'
	case finalLF:
		b.state = done
		return c == '\n'
	default:
		return b.stepTrailer(c) && b.length <= maxTrailers
	}
}

func (b *Body) stepSize(c byte) bool {
	digit := hexDigit(c)
	switch {
	case b.state == chunkSize && digit >= 0:
		b.left = b.left<<4 | digit
		return b.left <= maxChunkSize && b.length <= maxSizeDigits
	case b.length == 1:
		return false
	case c == '\r':
		b.state = chunkSizeLF
	case b.state == chunkExtension:
		return text(c)
	case c == ';':
		b.state = chunkExtension
	default:
		b.state = chunkSpace
		return c == ' ' || c == '\t'
	}
	return true
}

func (b *Body) stepTrailer(c byte) bool {
	switch {
	case b.state == trailerStart && c == '\r':
		b.state = finalLF
	case b.state == trailerName && c == ':':
		b.state = trailerValue
	case b.state == trailerStart, b.state == trailerName:
		b.state, b.trailers = trailerName, true
		return httpguts.IsTokenRune(rune(c))
	case b.state == trailerLF:
		b.state = trailerStart
		return c == '\n'
	case c == '\r':
		b.state = trailerLF
	default:
		return text(c)
	}
	return true
}

func text(c byte) bool { return c != 0 && c != '\n' }

func hexDigit(c byte) int64 {
	switch lower := c | 0x20; {
	case c >= '0' && c <= '9':
		return int64(c - '0')
	case lower >= 'a' && lower <= 'f':
		return int64(lower-'a') + 10
	}
	return -1
}

func pick(condition bool, yes, no bodyState) bodyState {
	if condition {
		return yes
	}
	return no
}
