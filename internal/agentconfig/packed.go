package agentconfig

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxUnpackedBytes bounds the JSON of a policy's discovered dependencies, and so an agent's memory.
const maxUnpackedBytes = 12 << 20

// ErrTooManyDiscovered is wrapped by the error for discovered dependencies that no agent would read.
var ErrTooManyDiscovered = errors.New("the rules of discovered dependencies are too large")

// pack returns dependencies as lines of JSON, in gzip. They differ in little but their
// names, so a thousand take some tens of KiB.
func pack(dependencies []Dependency) ([]byte, error) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	lines := jsontext.NewEncoder(zip, format)
	for _, dep := range dependencies {
		dep.Routes = dep.packedRoutes()
		if err := json.MarshalEncode(lines, &dep, format); err != nil {
			return nil, err
		}
		if lines.OutputOffset() > maxUnpackedBytes {
			return nil, ErrTooManyDiscovered
		}
	}
	err := zip.Close()
	return packed.Bytes(), err
}

// unpack reads one dependency at a time, so that their JSON is never in memory as a whole.
func unpack(packed []byte) ([]Dependency, error) {
	zip, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("packedDiscovered: %w", err)
	}
	limited := &io.LimitedReader{R: zip, N: maxUnpackedBytes + 1}
	lines := jsontext.NewDecoder(limited, format)
	var dependencies []Dependency
	for {
		var dep Dependency
		err := json.UnmarshalDecode(lines, &dep, format)
		switch {
		case limited.N == 0:
			return nil, ErrTooManyDiscovered
		case errors.Is(err, io.EOF):
			return slices.Clone(dependencies), nil // with no room to spare
		case err != nil:
			return nil, fmt.Errorf("packedDiscovered: %w", err)
		}
		dep.Routes = slices.Clone(dep.Routes)
		dep.unpackRoutes()
		if last := len(dependencies) - 1; last >= 0 && reflect.DeepEqual(dep.Routes, dependencies[last].Routes) {
			dep.Routes = dependencies[last].Routes // the ports of one Service
		}
		dependencies = append(dependencies, dep)
	}
}
