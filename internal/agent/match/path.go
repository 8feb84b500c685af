package match

import (
	"net/url"
	"slices"
	"strings"
)

// anySegment stands for {name} in a pattern. No written path holds a NUL.
const anySegment = "\x00"

// keepEscaped leaves a decoded segment with no slash in it.
var keepEscaped = strings.NewReplacer("%", "%25", "/", "%2F")

// canonical returns a path as a server would decode it: with escapes and dot segments
// resolved, and doubled slashes merged. An encoded slash is no separator, and stays encoded.
func canonical(path string) string {
	if !strings.Contains(path, "%") && !strings.Contains(path, "/.") && !strings.Contains(path, "//") || path[0] != '/' {
		return path
	}
	var kept []string
	var last string
	for written := range strings.SplitSeq(path[1:], "/") {
		for _, last = range decodeSegment(written) {
			switch last {
			case "", ".":
			case "..":
				kept = kept[:max(len(kept)-1, 0)]
			default:
				kept = append(kept, keepEscaped.Replace(last))
			}
		}
	}
	if last == "" || last == "." || last == ".." {
		kept = append(kept, "")
	}
	return "/" + strings.Join(kept, "/")
}

// decodeSegment returns one segment, unless it hides a step up. Some servers take
// "/quote/..%2Fcharge" for a charge, so it must not get the rules of a quote.
func decodeSegment(written string) []string {
	decoded := unescape(written, url.PathUnescape)
	if parts := strings.Split(decoded, "/"); slices.Contains(parts, "..") {
		return parts
	}
	return []string{decoded}
}

// unescape takes text with a malformed escape literally.
func unescape(text string, decode func(string) (string, error)) string {
	decoded, err := decode(text)
	if err != nil {
		return text
	}
	return decoded
}

// pattern is a route's path or pathPrefix.
type pattern struct {
	// start is the canonical text up to the first {name}. It rules most paths out at once.
	start string
	// end is the text after the last {name}, if the whole path is matched. It rules out most of the rest.
	end string
	// segments are canonical, or anySegment.
	segments []string
	// whole says that a path may have no further segments.
	whole bool
}

func newPattern(path, prefix string) pattern {
	text := strings.TrimSuffix(canonical(prefix), "/")
	if path != "" {
		segments := strings.Split(path, "/")
		for i, segment := range segments {
			if strings.HasPrefix(segment, "{") && strings.HasSuffix(segment, "}") {
				segments[i] = anySegment
			}
		}
		text = canonical(strings.Join(segments, "/"))
	}
	start, _, _ := strings.Cut(text, anySegment)
	p := pattern{start: start, segments: strings.Split(text, "/")[1:], whole: path != ""}
	if p.whole {
		p.end = text[strings.LastIndex(text, anySegment)+1:]
	}
	return p
}

// takes reports whether a canonical path matches.
func (p *pattern) takes(path string) bool {
	return strings.HasPrefix(path, p.start) && strings.HasSuffix(path, p.end) &&
		p.compare(path, p.segments, func(a, b string) bool { return a == b })
}

// resembles is takes for a server that ignores case and a final slash, as many do.
func (p *pattern) resembles(path string) bool {
	segments := p.segments
	if last := len(segments) - 1; last >= 0 && segments[last] == "" {
		segments = segments[:last]
	}
	return p.compare(strings.TrimSuffix(path, "/"), segments, strings.EqualFold)
}

func (p *pattern) compare(path string, segments []string, equal func(a, b string) bool) bool {
	for _, wanted := range segments {
		rest, found := strings.CutPrefix(path, "/")
		if !found {
			return false
		}
		segment, _, _ := strings.Cut(rest, "/")
		if !equal(segment, wanted) && (wanted != anySegment || segment == "") {
			return false
		}
		path = rest[len(segment):]
	}
	return path == "" || !p.whole
}

// delimiters end a segment for some server: IIS reads a backslash as a slash, Tomcat drops
// what follows a semicolon, and a proxy that decodes may bring the others to light.
const delimiters = "/\\;#?\x00"

// ambiguous reports whether servers disagree on which segments a written path has.
func ambiguous(path string) bool {
	for segment := range strings.SplitSeq(path, "/") {
		decoded := unescape(segment, url.PathUnescape)
		if decoded == "." || decoded == ".." || strings.ContainsAny(decoded, delimiters+"%") {
			return true
		}
	}
	return strings.Contains(path, "//")
}

// words returns all that any server could take for a segment of the path, in order.
func words(path string) []string {
	// A proxy and the server behind it may each decode. Three times leaves one to spare.
	for range 3 {
		path = decodeValidEscapes(path)
	}
	return strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(delimiters, r) })
}

// decodeValidEscapes leaves malformed escapes as they are, as lenient servers do.
func decodeValidEscapes(text string) string {
	parts := strings.Split(text, "%")
	for i, part := range parts[1:] {
		digits := min(len(part), 2)
		parts[i+1] = unescape("%"+part[:digits], url.PathUnescape) + part[digits:]
	}
	return strings.Join(parts, "")
}

// mayBeAmong reports whether some reading of an ambiguous path, given by its words, could
// match. A server may drop or join words, but makes none up and keeps their order.
func (p *pattern) mayBeAmong(found []string) bool {
	for _, wanted := range words(strings.Join(p.segments, "/")) {
		i := slices.IndexFunc(found, func(word string) bool { return strings.EqualFold(word, wanted) })
		if i < 0 {
			return false
		}
		found = found[i+1:]
	}
	return true
}
