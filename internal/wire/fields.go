package wire

import (
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/breakwater-dev/breakwater/internal/header"
)

// framing is what a head's fields say about its message and its connection.
type framing struct {
	sized            bool
	length           int64
	codings          int
	chunked          bool // the last coding is
	close, keepAlive bool
	hosts            int
	host             string
	upgrade, expect  bool
}

// parseFields reads the lines up to the empty one.
func (h *Head) parseFields(text string, strict bool) (f framing, err error) {
	foldable := false
	for {
		var line string
		if line, text, err = cutLine(text, strict); err != nil || line == "" {
			h.Persistent = !f.close && (f.keepAlive || !h.http10)
			return f, err
		}
		if line[0] == ' ' || line[0] == '\t' {
			if strict || !foldable || !header.ValidValue(line) {
				return f, errFolded
			}
			// Its own field, so that a long fold costs no more than its length.
			h.Fields = h.Fields.With(h.Fields[len(h.Fields)-1].Name, header.Trim(line))
			continue
		}
		name, value, ok := strings.Cut(line, ":")
		if !ok || !header.ValidValue(value) || !httpguts.ValidHeaderFieldName(name) {
			if strict || !harmless(line) {
				return f, errField
			}
			foldable = false
			continue
		}
		value = header.Trim(value)
		h.Fields = h.Fields.With(name, value)
		frames, err := f.note(name, value)
		if err != nil {
			return f, err
		}
		foldable = !frames
	}
}

// harmless reports whether no client could take a part of a line that is no valid field for
// one that bears on framing, or for the end of the head.
func harmless(line string) bool {
	if strings.HasPrefix(line, "\r") || strings.HasSuffix(line, "\r") || strings.Contains(line, "\r\r") {
		return false
	}
	letters := strings.Map(func(r rune) rune {
		if lower := r | 0x20; lower >= 'a' && lower <= 'z' {
			return lower
		}
		return -1
	}, line)
	return !strings.Contains(letters, "contentlength") && !strings.Contains(letters, "transferencoding") && !strings.HasPrefix(letters, "connection")
}

// note takes in a field, and reports whether it bears on framing.
func (f *framing) note(name, value string) (frames bool, err error) {
	switch {
	case header.Is(name, "content-length"):
		length, err := strconv.ParseUint(value, 10, 63)
		if err != nil || f.sized && int64(length) != f.length {
			return true, errContentLength
		}
		f.sized, f.length = true, int64(length)
	case header.Is(name, "transfer-encoding"):
		for coding := range strings.SplitSeq(value, ",") {
			f.codings++
			f.chunked = header.Is(header.Trim(coding), "chunked")
		}
	case header.Is(name, "connection"):
		for option := range strings.SplitSeq(value, ",") {
			option = header.Trim(option)
			f.close = f.close || header.Is(option, "close")
			f.keepAlive = f.keepAlive || header.Is(option, "keep-alive")
		}
	case header.Is(name, "host"):
		f.hosts, f.host = f.hosts+1, value
		return false, nil
	default:
		f.upgrade = f.upgrade || header.Is(name, "upgrade")
		f.expect = f.expect || header.Is(name, "expect")
		return false, nil
	}
	return true, nil
}
