package wire

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"testing"
)

// byNetHTTP is scan as net/http does it.
func byNetHTTP(data []byte, method string) (message, error) {
	source := bytes.NewReader(data)
	reader := bufio.NewReaderSize(source, len(data)+16)
	var body io.ReadCloser
	if method == "" {
		request, err := http.ReadRequest(reader)
		if err != nil {
			return message{}, err
		}
		body = request.Body
	} else {
		response, err := http.ReadResponse(reader, &http.Request{Method: method}) //nolint:bodyclose // It is closed below.
		if err != nil {
			return message{}, err
		}
		body = response.Body
	}
	defer body.Close()
	payload, err := io.ReadAll(body)
	return message{length: len(data) - source.Len() - reader.Buffered(), payload: string(payload)}, err
}

func FuzzFramingAgreesWithNetHTTP(f *testing.F) {
	methods := []string{"", http.MethodGet, http.MethodHead}
	seed := func(text string) {
		for kind := range methods {
			f.Add([]byte(text[:min(len(text), 300)]+"NEXT"), uint8(kind), uint8(3))
		}
	}
	for _, test := range accepted {
		seed(test.text)
	}
	for _, test := range refused {
		seed(test.text)
	}
	f.Fuzz(func(t *testing.T, data []byte, kind, step uint8) {
		method := methods[int(kind)%len(methods)]
		ours, err := scan(data, method, len(data))
		if pieced, piecedErr := scan(data, method, int(step)+1); (err == nil) != (piecedErr == nil) || err == nil && pieced != ours {
			t.Fatalf("whole: %+v, %v; in pieces: %+v, %v", ours, err, pieced, piecedErr)
		}
		// Either may refuse what the other takes: then the message goes no further.
		if theirs, theirErr := byNetHTTP(data, method); err == nil && theirErr == nil && (ours.length != theirs.length || ours.payload != theirs.payload) {
			t.Fatalf("we read %+v, net/http reads %+v", ours, theirs)
		}
	})
}
