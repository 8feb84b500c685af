package http1

import (
	"cmp"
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
	x.call.Request = dependency.Request{Method: r.Method, Host: authority, Target: target, Fields: r.Fields, HasBody: !r.Body.Done()}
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

// appendHead appends the request's head as the dependency is to get it: as it
// came, less what was meant for a proxy, and with host as its Host if that is
// not empty.
func (x *exchange) appendHead(out []byte, host string) []byte {
	r, proxied := &x.request, x.session.entry.Proxied()
	if !proxied && host == "" {
		return append(out, r.Raw...)
	}
	line, fields, _ := strings.Cut(r.Raw, "\n")
	out = append(append(out, r.Method...), ' ')
	out = append(out, x.call.Request.Target...)
	out = append(append(out, line[len(r.Method)+1+len(r.Target):]...), '\n')
	if r.Host == "" && !r.HTTP10() || host != "" {
		// Without one the host would be lost along with the absolute URL.
		host = cmp.Or(host, x.call.Request.Host)
		out = appendField(out, "Host", host)
	}
	for _, field := range r.Fields {
		line, fields, _ = strings.Cut(fields, "\n")
		forProxy := proxied && (header.Is(field.Name, "proxy-connection") || header.Is(field.Name, "proxy-authorization"))
		if !forProxy && (host == "" || !header.Is(field.Name, "host")) {
			out = append(append(out, line...), '\n')
		}
	}
	return append(out, "\r\n"...)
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
