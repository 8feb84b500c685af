package agentconfig

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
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
func pack(zip *gzip.Writer, dependencies []Dependency) ([]byte, error) {
	var packed bytes.Buffer
	zip.Reset(&packed)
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
	return bytes.Clone(packed.Bytes()), err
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
			return dependencies, nil
		case err != nil:
			return nil, fmt.Errorf("packedDiscovered: %w", err)
		}
		dep.unpackRoutes()
		dependencies = append(dependencies, dep)
	}
}

// Archive holds dependencies in a small part of their memory, for an agent that will use few of them.
type Archive struct{ chunks [][]byte }

// archiveChunk dependencies are packed together, and must be unpacked to get one.
const archiveChunk = 16

// NewArchive packs the dependencies.
func NewArchive(dependencies []Dependency) (Archive, error) {
	var archive Archive
	zip, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	for chunk := range slices.Chunk(dependencies, archiveChunk) {
		packed, err := pack(zip, chunk)
		if err != nil {
			return Archive{}, err
		}
		archive.chunks = append(archive.chunks, packed)
	}
	return archive, nil
}

// At returns the dependency that had index i.
func (a Archive) At(i int) (Dependency, error) {
	chunk, err := unpack(a.chunks[i/archiveChunk])
	if err != nil {
		return Dependency{}, err
	}
	return chunk[i%archiveChunk], nil
}
