package agentconfig

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxDocumentBytes is the most that Decode reads.
const MaxDocumentBytes = 32 << 20

// format is encoding/json's, but for durations, which are text such as "1.5s".
var format = json.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	json.RejectUnknownMembers(true),
	json.WithMarshalers(json.MarshalToFunc(func(out *jsontext.Encoder, d time.Duration) error {
		return out.WriteToken(jsontext.String(d.String()))
	})),
	json.WithUnmarshalers(json.UnmarshalFromFunc(func(in *jsontext.Decoder, d *time.Duration) (err error) {
		var text string
		if err = json.UnmarshalDecode(in, &text); err == nil && text != "" {
			*d, err = time.ParseDuration(text)
		}
		return err
	})))

// Marshal writes a value that holds parts of a document as a document would.
func Marshal[T any](value T) ([]byte, error) { return json.Marshal(value, format) }

// NewDocument returns a document of this build's version.
func NewDocument(policies ...Policy) Document {
	return Document{Version: Version, Policies: append([]Policy{}, policies...)}
}

// Encode returns the document as one line of JSON, without the line's end.
func (d Document) Encode() ([]byte, error) {
	d.Policies = slices.Clone(d.Policies)
	for i := range d.Policies {
		deps := slices.Clone(d.Policies[i].Dependencies)
		for j := range deps {
			deps[j].Routes = deps[j].packedRoutes()
		}
		d.Policies[i].Dependencies = deps
		if discovered := d.Policies[i].Discovered; len(discovered) > 0 {
			packed, err := pack(gzip.NewWriter(nil), discovered)
			if err != nil {
				return nil, err
			}
			d.Policies[i].Discovered, d.Policies[i].PackedDiscovered = nil, packed
		}
	}
	return Marshal(d)
}

func (d *Dependency) packedRoutes() []Route {
	routes := slices.Clone(d.Routes)
	for i := range routes {
		if static := &routes[i].Rules.Fallback.Static; *static != nil && *static == d.Rules.Fallback.Static {
			*static, routes[i].SharesStatic = nil, true
		}
	}
	return routes
}

// unpack undoes what Encode did to save room.
func (d Document) unpack() (err error) {
	for i := range d.Policies {
		policy := &d.Policies[i]
		for dep := range policy.All() {
			dep.unpackRoutes()
		}
		if policy.PackedDiscovered != nil {
			policy.Discovered, err = unpack(policy.PackedDiscovered)
			if err != nil {
				return fmt.Errorf("policy %q: %w", policy.Name, err)
			}
			policy.PackedDiscovered = nil
		}
	}
	return nil
}

func (d *Dependency) unpackRoutes() {
	for i := range d.Routes {
		if route := &d.Routes[i]; route.SharesStatic {
			route.Rules.Fallback.Static, route.SharesStatic = d.Rules.Fallback.Static, false
		}
	}
}

// Decode reads one document, or several in a row as one, and validates it.
func Decode(r io.Reader) (Document, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxDocumentBytes+1))
	if err != nil {
		return Document{}, fmt.Errorf("read document: %w", err)
	}
	if len(data) > MaxDocumentBytes {
		return Document{}, fmt.Errorf("document is larger than %d MiB", MaxDocumentBytes>>20)
	}
	decoder := jsontext.NewDecoder(bytes.NewReader(data), format)
	var all Document
	for {
		var doc Document
		err := json.UnmarshalDecode(decoder, &doc, format)
		switch {
		case errors.Is(err, io.EOF) && all.Version == 0:
			return Document{}, errors.New("document is empty")
		case errors.Is(err, io.EOF):
			if err := all.unpack(); err != nil {
				return Document{}, err
			}
			return all, all.Validate()
		case doc.Version > Version: // explains unknown fields better than err does
			return Document{}, checkVersion(doc.Version)
		case err != nil:
			return Document{}, fmt.Errorf("not a document from `kubectl breakwater render`: %w", err)
		case doc.Version < 1:
			return Document{}, checkVersion(doc.Version)
		}
		all.Version = max(all.Version, doc.Version)
		all.Policies = append(all.Policies, doc.Policies...)
	}
}

func checkVersion(version int) error {
	if version < 1 || version > Version {
		return fmt.Errorf("version: this agent reads document versions up to %d, not %d", Version, version)
	}
	return nil
}
