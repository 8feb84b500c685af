package cache

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/breakwater-dev/breakwater/internal/header"
)

// answerTo applies a request's conditions and range to the entry, in the order of RFC
// 9110, section 13.2.2. It makes up no 412 or 416, since the entry may be out of date:
// such a request gets no answer.
func (e *entry) answerTo(request Request) (Answer, bool) {
	answer := e.Answer
	answer.Fields = slices.Clip(answer.Fields).With("Age", strconv.Itoa(int(e.age().Seconds())))
	ranges, inBytes := cutBytesUnit(request.Fields.Get("range"))
	switch {
	case !e.meetsPreconditions(request.Fields):
		return Answer{}, false
	case e.notModified(request.Fields):
		return Answer{Status: http.StatusNotModified, Fields: without(answer.Fields, describesBody)}, true
	case !inBytes || request.Method != http.MethodGet || e.Status != http.StatusOK || !e.meetsIfRange(request.Fields):
		return answer, true
	}
	from, to, ok := parseRange(ranges, len(e.Body))
	if !ok {
		return Answer{}, false
	}
	fields := without(answer.Fields, func(field header.Field) bool { return isChecksum(field) || named(field, "content-range") })
	return Answer{
		Status: http.StatusPartialContent, Body: e.Body[from:to],
		Fields: fields.With("Content-Range", fmt.Sprintf("bytes %d-%d/%d", from, to-1, len(e.Body))),
	}, true
}

// meetsPreconditions reports whether If-Match, or else If-Unmodified-Since, is known to hold.
func (e *entry) meetsPreconditions(request header.List) bool {
	wanted := entityTags(request, "if-match")
	if len(wanted) > 0 {
		return slices.ContainsFunc(wanted, func(tag string) bool { return tag == "*" || sameStrongTag(tag, e.tag()) })
	}
	since, asked := date(request, "if-unmodified-since")
	return !asked || e.unmodifiedSince(since)
}

// notModified reports whether the caller has the entry, by If-None-Match or else If-Modified-Since.
func (e *entry) notModified(request header.List) bool {
	held := entityTags(request, "if-none-match")
	if len(held) > 0 {
		return slices.ContainsFunc(held, func(tag string) bool { return tag == "*" || sameTag(tag, e.tag()) })
	}
	since, asked := date(request, "if-modified-since")
	return asked && e.unmodifiedSince(since)
}

func (e *entry) meetsIfRange(request header.List) bool {
	held := request.Get("if-range")
	return held == "" || sameStrongTag(held, e.tag()) || held == e.Fields.Get("last-modified")
}

// cutBytesUnit returns the ranges of a Range field, and whether they count bytes.
func cutBytesUnit(value string) (ranges string, inBytes bool) {
	unit, ranges, _ := strings.Cut(value, "=")
	return ranges, header.Is(unit, "bytes")
}

// parseRange returns the slice bounds of one range in a body of that size. It refuses
// several ranges, and one that holds no byte (RFC 9110, section 14.1.2).
func parseRange(text string, size int) (from, to int, ok bool) {
	firstText, lastText, found := strings.Cut(text, "-")
	first, firstErr := strconv.ParseUint(firstText, 10, 63)
	last, lastErr := strconv.ParseUint(lastText, 10, 63)
	within := func(n uint64) int { return int(min(n, uint64(size))) }
	switch {
	case firstText == "" && lastErr == nil:
		from, to = size-within(last), size
	case firstErr == nil && lastText == "":
		from, to = within(first), size
	case firstErr == nil && lastErr == nil:
		from, to = within(first), within(last+1)
	}
	return from, to, found && from < to
}
