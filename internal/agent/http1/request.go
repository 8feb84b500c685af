package http1

import (
	"errors"
	"strings"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/header"
)

var (
	errScheme   = errors.New("only http URLs can be proxied: use CONNECT for anything else")
	errNotProxy = errors.New("this is a proxy port, and no policy names the request's Host")
)

// route finds where the request goes, and fills in what rules may depend on.
func (x *exchange) route() (dependency.Destination, error) {
	entry, r := x.session.entry, &x.request
	authority, target := r.Host, r.Target
	absolute := target[0] != '/' && strings.Contains(target, "://")
	if absolute {
		var scheme string
		scheme, authority, target = splitURL(target)
		if entry.Proxied() && !header.Is(scheme, "http") && !header.Is(scheme, "ws") {
			return dependency.Destination{}, errScheme
		}
	}
	x.call.Request = dependency.Request{
		Method: r.Method, Host: authority, Target: target, Fields: r.Fields, HasBody: !r.Body.Done(),
		Length: r.Body.Declared(), Expect: r.Expect && !r.HTTP10(), Proxied: entry.Proxied(),
	}
	to, err := entry.RouteRequest(authority)
	if err == nil && entry.Proxied() && !absolute && !to.Named() {
		err = errNotProxy
	}
	return to, err
}

// splitURL cuts an absolute URL up without decoding any of it.
func splitURL(url string) (scheme, authority, target string) {
	scheme, authority, _ = strings.Cut(url, "://")
	if end := strings.IndexAny(authority, "/?"); end >= 0 {
		authority, target = authority[:end], authority[end:]
	}
	if !strings.HasPrefix(target, "/") {
		target = "/" + target
	}
	return scheme, authority[strings.LastIndexByte(authority, '@')+1:], target
}

// appendHead appends the request's head as the dependency is to get it: as it came, but for
// the attempt's edits and a proxy's absolute URL.
func (x *exchange) appendHead(out []byte, a *dependency.Attempt) []byte {
	r, edits := &x.request, a.Edits(make(header.Edits, 0, 4), a.Since())
	if len(edits) == 0 {
		return append(out, r.Raw...)
	}
	line, fields, _ := strings.Cut(r.Raw, "\n")
	out = append(append(out, r.Method...), ' ')
	out = append(out, x.call.Request.Target...)
	out = append(append(out, line[len(r.Method)+1+len(r.Target):]...), '\n')
	for _, edit := range edits {
		if edit.Value != "" {
			out = appendField(out, edit.Name, edit.Value)
		}
	}
	return append(appendUntouched(out, fields, edits), "\r\n"...)
}

// appendUntouched appends the lines of a head's fields that no edit concerns, less the empty last one.
func appendUntouched(out []byte, fields string, edits header.Edits) []byte {
	for line := range strings.Lines(fields) {
		name, _, _ := strings.Cut(line, ":")
		if line != "\r\n" && line != "\n" && !edits.Touch(name) {
			out = append(out, line...)
		}
	}
	return out
}

func appendField(out []byte, name, value string) []byte {
	return append(append(append(append(out, name...), ": "...), value...), "\r\n"...)
}

func appendFields(out []byte, fields header.List) []byte {
	for _, field := range fields {
		out = appendField(out, field.Name, field.Value)
	}
	return out
}

// authenticatesConnection reports whether the named field starts a scheme after
// which the server trusts the whole connection (RFC 4559).
func authenticatesConnection(fields header.List, name string) bool {
	for challenge := range fields.Members(name) {
		if scheme, _, _ := strings.Cut(challenge, " "); header.Is(scheme, "ntlm") || header.Is(scheme, "negotiate") {
			return true
		}
	}
	return false
}
