package agent_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// Versions of a document were last modified on these days.
const monday, tuesday, wednesday = "Mon, 01 Jan 2024 00:00:00 GMT", "Tue, 02 Jan 2024 00:00:00 GMT", "Wed, 03 Jan 2024 00:00:00 GMT"

// version serves a document whose tag is its text, with net/http's own conditions and ranges.
func version(text, modified string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Add(name, value)
		}
		w.Header().Set("Etag", `"`+text+`"`)
		at, _ := http.ParseTime(modified)
		http.ServeContent(w, r, "", at, strings.NewReader(text))
	}
}

var v0, v1 = version("v0", monday), version("v1", tuesday)

func TestCacheKeepsOneAnswerHoweverItWasAskedFor(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		c := newCached(t, protocol, "")
		for _, how := range []string{
			`If-None-Match: "v0"`, "If-Modified-Since: " + monday, `If-Match: "v1"`, "If-Unmodified-Since: " + wednesday,
			`Range: bytes=1-|If-Range: "v0"`, "Cache-Control: max-age=0", "Cache-Control: no-cache", "Pragma: no-cache", "Te: trailers", "Priority: u=1",
		} {
			c.prime(v0, "/")
			c.prime(v1, "/", strings.Split(how, "|")...).WantStatus(200)
			c.wantHit("v1", "/")
		}
	})
}

func TestCacheAnswersConditionsAndRangesAsTheDependencyDid(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		c := newCached(t, protocol, "")
		document := version("v1,text", tuesday)
		direct := rig.NewCaller(t, rig.Serve(t, document).Port, protocol)
		c.prime(document, "/")
		c.up.become(unavailable)
		for how, status := range map[string]int{
			`If-None-Match: "v1,text"`:                          304,
			`If-None-Match: "v0", W/"v1,text"`:                  304,
			`If-None-Match: *`:                                  304,
			`If-None-Match: "v0"`:                               200,
			`If-None-Match: "v0"|If-Modified-Since: ` + tuesday: 200,
			"If-Modified-Since: " + tuesday:                     304,
			"If-Modified-Since: " + wednesday:                   304,
			"If-Modified-Since: " + monday:                      200,
			"If-Modified-Since: yesterday":                      200,
			`If-Match: "v1,text"`:                               200,
			"If-Unmodified-Since: " + tuesday:                   200,
			"Cache-Control: max-age=0":                          200,
			"Range: bytes=1-3":                                  206,
			"Range: bytes=-2":                                   206,
			`Range: bytes=3-|If-Range: "v1,text"`:               206,
			"Range: bytes=3-99|If-Range: " + tuesday:            206,
			`Range: bytes=3-|If-Range: "v0"`:                    200,
			`Range: bytes=3-|If-None-Match: "v1,text"`:          304,
		} {
			headers := strings.Split(how, "|")
			want := direct.Get("/", headers...).WantStatus(status)
			got := c.Get("/", headers...).WantStatus(status).WantBody(want.Body).WantHeader(degraded, "cache")
			for _, name := range []string{"Etag", "Content-Range", "Content-Length", "Content-Type"} {
				got.WantHeader(name, want.Header.Get(name))
			}
		}
		c.Send("HEAD", "/", "", `If-None-Match: "v1,text"`).WantStatus(304).WantHeader(degraded, "cache")
		c.Send("HEAD", "/", "", `If-None-Match: "v0"`).WantStatus(200).WantHeader("Content-Length", "7")

		// The stored answer may be out of date, so it is no ground for a 412 or a 416.
		for _, how := range []string{
			`If-Match: "v2"`, `If-Match: W/"v1,text"`, "If-Unmodified-Since: " + monday, "Range: bytes=7-", "Range: bytes=0-1,3-4",
			"Cache-Control: no-cache", "Cache-Control: no-store", "Pragma: no-cache",
		} {
			c.wantMiss("/", how)
		}
	})
}

func TestCacheForgetsAnAnswerThatALaterHeadContradicts(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		c := newCached(t, protocol, "")
		bare304 := reply(304, "")
		for _, test := range []struct {
			name, method, how string
			later             http.HandlerFunc
			status            int
			stays             bool
		}{
			{"same-304", "GET", `If-None-Match: "v0"`, v0, 304, true},
			{"same-bare-304", "GET", `If-None-Match: "v0"`, bare304, 304, true},
			{"same-dated-304", "GET", "If-Modified-Since: " + monday, bare304, 304, true},
			{"same-head", "HEAD", "Priority: u=1", v0, 200, true},
			{"same-206", "GET", "Range: bytes=1-", v0, 206, true},
			{"expected-412", "GET", `If-Match: "v7"`, v0, 412, true},
			{"416", "GET", "Range: bytes=9-", v0, 416, true},
			{"new-304", "GET", `If-None-Match: "v1"`, v1, 304, false},
			{"new-bare-304", "GET", `If-None-Match: "v1"`, bare304, 304, false},
			{"new-304-in-the-same-second", "GET", `If-None-Match: "v1"`, reply(304, "", "Last-Modified: "+monday), 304, false},
			{"either-bare-304", "GET", `If-None-Match: "v0", "v1"`, bare304, 304, false},
			{"new-dated-304", "GET", "If-Modified-Since: " + tuesday, bare304, 304, false},
			{"no-store-304", "GET", `If-None-Match: "v0"`, version("v0", monday, "Cache-Control: no-store"), 304, false},
			{"new-head", "HEAD", "Priority: u=1", v1, 200, false},
			{"longer-head", "HEAD", "Priority: u=1", reply(200, "", "Content-Length: 9"), 200, false},
			{"new-206", "GET", "Range: bytes=1-", v1, 206, false},
			{"part-in-a-200", "GET", "Range: bytes=1-", reply(200, "0", "Content-Range: bytes 1-1/2"), 200, false},
			{"unexpected-412", "GET", `If-Match: "v0"`, v1, 412, false},
			{"unstored-200", "GET", "Cache-Control: no-store", reply(200, "v1"), 200, false},
			{"redirect", "GET", "Priority: u=1", reply(302, ""), 302, false},
		} {
			path := "/" + test.name
			c.prime(v0, path)
			c.up.become(test.later)
			c.Send(test.method, path, "", test.how).WantStatus(test.status)
			if test.stays {
				c.wantHit("v0", path)
			} else {
				c.wantMiss(path)
			}
		}

		c.prime(v0, "/cut")
		c.prime(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Etag", `"v1"`)
			begin("v", hangUp)(w, r)
		}, "/cut")
		c.wantMiss("/cut")
	})
}

func TestCacheRenewsAnAnswerThatA304Confirms(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		c := newCached(t, protocol, "")
		c.prime(version("v0", monday, "Age: 700", "X-Edition: first", "X-Kept: yes"), "/")
		c.wantMiss("/")
		c.prime(version("v0", monday, "X-Edition: second", "Set-Cookie: a=b"), "/", `If-None-Match: "v0"`).WantStatus(304)
		c.wantHit("v0", "/").WantHeader("X-Edition", "second").WantHeader("X-Kept", "yes").WantHeader("Set-Cookie", "")

		c.prime(version("v0", monday, "Cache-Control: stale-if-error=0"), "/", `If-None-Match: "v0"`).WantStatus(304)
		c.wantMiss("/")
	})
}

func TestCacheKeepsCallersApartUnderConditionsToo(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		c := newCached(t, protocol, "ignoreHeaders: [X-Tenant]")
		c.prime(v0, "/", "Authorization: alice")
		for _, how := range []string{`If-None-Match: "v0"`, "If-None-Match: *", "Range: bytes=0-0", `If-Match: "v0"`} {
			c.wantMiss("/", how, "Authorization: bob")
			c.wantMiss("/", how)
		}
		c.prime(v1, "/", "Authorization: bob", `If-None-Match: "v1"`).WantStatus(304)
		c.wantHit("v0", "/", "Authorization: alice")

		c.prime(reply(200, "a's", "Vary: x-tenant"), "/varies", "X-Tenant: a")
		c.wantHit("a's", "/varies", "X-Tenant: a")
		c.wantMiss("/varies", "X-Tenant: b")
		c.wantMiss("/varies")

		c.prime(reply(200, "page one", "Content-Range: 0-9/*"), "/rows", "Range: 0-9")
		c.wantHit("page one", "/rows", "Range: 0-9")
		c.wantMiss("/rows", "Range: 10-19")
		c.wantMiss("/rows")
	})
}

func TestCacheIgnoresAnOfferOfH2CButNoOtherUpgrade(t *testing.T) {
	t.Parallel()
	c := newCached(t, rig.HTTP1, "")
	c.prime(v0, "/")
	c.wantHit("v0", "/", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk")
	c.wantMiss("/", "Connection: Upgrade", "Upgrade: websocket")
}

func TestCacheObeysTheStrictestOfPolicyDependencyAndCaller(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		c := newCached(t, protocol, "maxStale: 10m")
		for _, test := range []struct {
			age, dependency, caller string
			served                  bool
		}{
			{"0", "stale-if-error=0", "", false},
			{"601", "public", "", false},
			{"601", "max-age=9000, stale-if-error=9000", "stale-if-error=9000", false},
			{"300", "public", "", true},
			{"300", "max-age=200, stale-if-error=50", "", false},
			{"300", "max-age=200, stale-if-error=200", "", true},
			{"300", "max-age=500, stale-if-error=0", "", true},
			{"300", "max-age=200, stale-if-error=200", "stale-if-error=50", false},
			{"300", "max-age=200, stale-if-error=50", "stale-if-error=200", false},
			{"300", "max-age=200", "stale-if-error=200", true},
			{"0", "public", "stale-if-error=0", false},
		} {
			path := "/?" + strings.ReplaceAll(test.age+";"+test.dependency+";"+test.caller, " ", "")
			c.prime(reply(200, "stored", "Age: "+test.age, "Cache-Control: "+test.dependency), path)
			if test.served {
				c.wantHit("stored", path, "Cache-Control: "+test.caller)
			} else {
				c.wantMiss(path, "Cache-Control: "+test.caller)
			}
		}
	})
}
