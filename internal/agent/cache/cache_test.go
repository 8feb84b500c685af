package cache

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/header"
)

func fields(lines ...string) (list header.List) {
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		list = list.With(name, value)
	}
	return list
}

func newStore(maxBytes int64) *Store {
	s := new(Store)
	s.Resize(maxBytes)
	return s
}

func get(s *Store, host, url string, request header.List) Lookup {
	return s.Lookup(Request{Method: http.MethodGet, Host: host, URL: url, Fields: request}, nil)
}

func answer(l Lookup, body string, response ...string) {
	l.Answered(http.StatusOK, fields(response...))
	l.Record([]byte(body))
	l.Finish(true)
}

func stored(s *Store, url string, request ...string) string {
	l := get(s, "host", url, fields(request...))
	stale, _ := l.Stale(time.Minute)
	return string(stale.Body)
}

func TestCallersShareAnAnswerOnlyIfTheyAskAlike(t *testing.T) {
	s := newStore(1 << 20)
	answer(get(s, "host", "/", fields("A: 1", "A: 2", "B: 3", "Traceparent: x")), "body")
	for request, want := range map[string]string{
		"b: 3|a: 1|a: 2|X-Request-Id: y": "body",
		"A: 2|A: 1|B: 3":                 "",
		"A: 12|B: 3":                     "",
		"A: 1|A: 2":                      "",
		"A: 1|A: 2|B: 3|Baggage: user=b": "",
	} {
		if got := stored(s, "/", strings.Split(request, "|")...); got != want {
			t.Errorf("%s: got %q, want %q", request, got, want)
		}
	}
	other := get(s, "other", "/", fields("A: 1", "A: 2", "B: 3"))
	if _, ok := other.Stale(time.Minute); ok {
		t.Error("another host got the answer")
	}
}

func TestAnAnswerAgesAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(1 << 20)
		l := get(s, "host", "/", nil)
		answer(l, "body", "Age: 5", "Set-Cookie: a=b", "Connection: x-hop", "X-Hop: 1", "ETag: 1")
		time.Sleep(time.Minute)
		if stale, _ := l.Stale(65 * time.Second); fmt.Sprint(stale.Fields) != fmt.Sprint(fields("ETag: 1", "Age: 65")) {
			t.Errorf("got the fields %v", stale.Fields)
		}
		if _, ok := l.Stale(65*time.Second - 1); ok {
			t.Error("an answer older than maxStale was given")
		}
	})
}

func TestAnAnswerThatAWriteOvertookIsNotKept(t *testing.T) {
	s := newStore(1 << 20)
	before := get(s, "host", "/cart", nil)
	s.Written("/cart")
	answer(before, "old")
	if stored(s, "/cart") != "" {
		t.Error("the answer from before the write was kept")
	}
	answer(get(s, "host", "/cart", nil), "new")
	if stored(s, "/cart") != "new" {
		t.Error("the answer from after it was not")
	}
}

func TestASlowBodyDoesNotReplaceALaterAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(1 << 20)
		slow := get(s, "host", "/", nil)
		slow.Answered(http.StatusOK, nil)
		time.Sleep(time.Second)
		answer(get(s, "host", "/", nil), "new")
		slow.Record([]byte("old"))
		slow.Finish(true)
		if got := stored(s, "/"); got != "new" {
			t.Errorf("got %q", got)
		}
	})
}

func TestTheStrictestLimitEndsAnAnswersUse(t *testing.T) {
	const maxStale = 600
	for _, test := range []struct {
		response, request string
		seconds           time.Duration
	}{
		{"Cache-Control: max-age=5", "Cache-Control: max-age=0", maxStale},
		{"Age: 100", "", 500},
		{"Age: 100, 7", "", 500},
		{"Age: -1", "", maxStale},
		{"Age: 99999999999999999999999", "", 0},
		{"Cache-Control: stale-if-error=0", "", 0},
		{"Cache-Control: stale-if-error=soon", "", 0},
		{`Cache-Control: Stale-If-Error="30"`, "", 30},
		{"Cache-Control: stale-if-error=30|Cache-Control: stale-if-error=20, stale-if-error=40", "", 20},
		{"Cache-Control: max-age=60, s-maxage=500, stale-if-error=30|Age: 10", "", 80},
		{"Cache-Control: max-age=60, stale-if-error=0", "", 60},
		{"Cache-Control: stale-if-error=30|Date: Mon, 01 Jan 1990 00:00:00 GMT|Expires: Mon, 01 Jan 1990 00:01:00 GMT", "", 90},
		{"Cache-Control: stale-if-error=30|Expires: Sat, 01 Jan 2000 00:01:00 GMT", "", 90}, // a bubble's clock starts a minute earlier
		{"Cache-Control: stale-if-error=30|Expires: 0", "", 30},
		{"Cache-Control: stale-if-error=30|Expires: Fri, 31 Dec 9999 23:59:59 GMT", "", maxStale},
		{"Cache-Control: max-age=99999999999999999999, stale-if-error=99999999999999999999", "", maxStale},
		{"Cache-Control: max-age=60", "Cache-Control: stale-if-error=10", 70},
		{"Cache-Control: stale-if-error=10", "Cache-Control: stale-if-error=50", 10},
		{"Cache-Control: stale-if-error=50", "Cache-Control: stale-if-error=10", 10},
		{"Age: 0", "Cache-Control: stale-if-error=9000", maxStale},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := get(newStore(1<<20), "host", "/", fields(test.request))
			answer(l, "body", strings.Split(test.response, "|")...)
			time.Sleep(time.Second / 2)
			var used time.Duration
			for ; used <= maxStale; used++ {
				_, ok := l.Stale(maxStale * time.Second)
				if !ok {
					break
				}
				time.Sleep(time.Second)
			}
			if used != test.seconds {
				t.Errorf("%q for %q: used for %d s, want %d", test.response, test.request, used, test.seconds)
			}
		})
	}
}

// No text makes a time negative, and a condition or range that the cache answers
// gets the body or the part of it that net/http would send.
func FuzzAnswersAgreeWithNetHTTP(f *testing.F) {
	f.Add(`"a,b"`, `W/"x", "a,b"`, "bytes=2-4", "max-age=1, stale-if-error=2")
	f.Add(`"a"`, `"b"`, "bytes=-3", "9999999999999999999999")
	f.Add(`"a"`, "", "bytes=7-9223372036854775807", `stale-if-error="`)
	wellFormed := regexp.MustCompile(`^((W/)?"[!#-~]*"(, ?(W/)?"[!#-~]*")*|\*|)$`)
	f.Fuzz(func(t *testing.T, tag, held, ranges, control string) {
		const body = "0123456789"
		e := newEntry(Key{}, nil, http.StatusOK, fields("ETag: "+tag, "Cache-Control: "+control, "Age: "+control, "Expires: "+control))
		e.Body = []byte(body)
		limit, _ := directive(e.Fields, "stale-if-error")
		if e.age() < 0 || e.lifetime() < 0 || limit < 0 || e.lifetime()+limit < 0 {
			t.Errorf("age %s, lifetime %s, limit %s", e.age(), e.lifetime(), limit)
		}
		got, ok := e.answerTo(Request{Method: http.MethodGet, Fields: fields("If-None-Match: "+held, "Range: "+ranges)})
		oneTag := wellFormed.MatchString(tag) && strings.Count(tag, `"`) == 2
		if !ok || !oneTag || !wellFormed.MatchString(held) || !strings.HasPrefix(ranges, "bytes=") {
			return
		}
		want := httptest.NewRecorder()
		want.Header().Set("ETag", tag)
		request := &http.Request{Method: http.MethodGet, Header: http.Header{"If-None-Match": {held}, "Range": {ranges}}}
		http.ServeContent(want, request, "", time.Time{}, strings.NewReader(body))
		if got.Status != want.Code || string(got.Body) != want.Body.String() || got.Fields.Get("content-range") != want.Header().Get("Content-Range") {
			t.Errorf("got %d %q %v, want %d %q %v", got.Status, got.Body, got.Fields, want.Code, want.Body, want.Header())
		}
	})
}

func TestAStoreKeepsWithinItsBytesAndPrefersWhatIsUsed(t *testing.T) {
	const maxBytes = 64 << 10
	random, s := rand.New(rand.NewPCG(1, 2)), newStore(maxBytes)
	answer(get(s, "host", "/hot", nil), "hot")
	for range 2000 {
		url, size := fmt.Sprint("/", random.IntN(200)), random.IntN(8<<10)
		if random.IntN(20) == 0 {
			size += maxBytes
		}
		body := strings.Repeat("x", size)
		answer(get(s, "host", url, nil), body)
		if got := stored(s, url); size < maxBytes && got != body || size >= maxBytes && got != "" {
			t.Fatalf("after an answer of %d bytes, %d are stored", size, len(got))
		}
		if s.used > maxBytes || s.recording != 0 || stored(s, "/hot") != "hot" {
			t.Fatalf("%d bytes used, %d recording, and /hot is %q", s.used, s.recording, stored(s, "/hot"))
		}
	}
	s.Resize(0)
	if s.used != 0 || len(s.byURL) != 0 {
		t.Errorf("an empty store counts %d bytes and %d URLs", s.used, len(s.byURL))
	}
}
