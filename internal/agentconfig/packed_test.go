package agentconfig

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"
)

func discoveredDocument(services int) Document {
	doc := sampleDocument()
	for i := range services {
		dep := sampleDocument().Policies[0].Dependencies[0]
		dep.Name, dep.Target.Host = fmt.Sprint("s", i, ".80"), fmt.Sprint("s", i, ".shop.svc.cluster.local")
		dep.Target.Addresses = []netip.Addr{netip.AddrFrom4([4]byte{10, 96, byte(i >> 8), byte(i)})}
		dep.Routes[1].Path, dep.Routes[1].Rules.Retry.Methods = fmt.Sprint("/things/{id}/", i), []string{fmt.Sprint("M", i%3)}
		doc.Policies[0].Discovered = append(doc.Policies[0].Discovered, dep)
	}
	return doc
}

func TestAThousandDiscoveredDependenciesTakeLittleRoom(t *testing.T) {
	doc := discoveredDocument(1000)
	data := encode(t, doc)
	if len(data) > 100<<10 || bytes.Contains(data, []byte("\n")) {
		t.Errorf("want one short line, not %d bytes", len(data))
	}
	decoded, err := Decode(bytes.NewReader(data))
	if err != nil || !reflect.DeepEqual(decoded, discoveredDocument(1000)) || !reflect.DeepEqual(doc, decoded) {
		t.Errorf("the document does not survive encoding (error %v)", err)
	}
}

func TestWhatIsPackedIsBoundedAndChecked(t *testing.T) {
	zipped := func(text string) []byte {
		var packed bytes.Buffer
		zip := gzip.NewWriter(&packed)
		_, _ = zip.Write([]byte(text))
		_ = zip.Close()
		return packed.Bytes()
	}
	good, _ := Marshal(sampleDependency("a", "a"))
	whole := zipped(string(good))
	for want, packed := range map[string][]byte{
		"invalid header":         []byte("this is not gzip"),
		"unexpected EOF":         whole[:len(whole)-4],
		`unknown field "future"`: zipped(`{"future":1}`),
		"needs a lower-case":     zipped(`{"name":"a"}`),
		"too large":              zipped(string(good) + strings.Repeat(" ", maxUnpackedBytes) + string(good)),
	} {
		_, err := Decode(bytes.NewReader(encode(t, NewDocument(Policy{Name: "p", PackedDiscovered: packed}))))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error is %v, want %q", err, want)
		}
	}
	huge := sampleDependency(strings.Repeat("a", maxUnpackedBytes), "a")
	if _, err := NewDocument(Policy{Discovered: []Dependency{huge}}).Encode(); !errors.Is(err, ErrTooManyDiscovered) {
		t.Errorf("error is %v", err)
	}
}

func TestAnArchiveGivesEachDependencyBack(t *testing.T) {
	all := discoveredDocument(2*archiveChunk + 1).Policies[0].Discovered
	archive, err := NewArchive(all)
	if err != nil {
		t.Fatal(err)
	}
	for i := range all {
		if got, err := archive.At(i); err != nil || !reflect.DeepEqual(got, all[i]) {
			t.Errorf("at %d: %+v, %v", i, got, err)
		}
	}
}
