package source

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// settleTime covers the coarsest file timestamps. A file that is younger could
// change again without its size or time doing so, and is read on every scan.
const settleTime = 2 * time.Second

type digest [sha256.Size]byte

func digestOf(data []byte) digest { return sha256.Sum256(data) }

// files is a file or a folder of them. Each keeps its own last good document,
// so one bad file does not hold up the rest.
type files struct {
	path  string
	known map[string]*file
	// sums identify the parts of the last good whole.
	sums []digest
	// refusedSums are those of the last whole that was not valid, for that reason.
	refusedSums []digest
	refusal     error
}

type file struct {
	// settled is the file's state when it was read, or nil if it was too young.
	settled fs.FileInfo
	err     error
	// good is its last good content. Decoded, that may take many times the memory.
	good []byte
	sum  digest
}

// scan returns the whole document if that has changed, and what is wrong with the files.
// There can be both at once.
func (f *files) scan() (changed *agentconfig.Document, err error) {
	names, err := list(f.path, ".json")
	if err != nil {
		return nil, err
	}
	known, fresh := make(map[string]*file, len(names)), map[string]*agentconfig.Document{}
	var sums []digest
	var errs []error
	for _, name := range names {
		one := f.known[name]
		if one == nil {
			one = &file{}
		}
		if fresh[name], err = one.refresh(name); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
		known[name] = one
		if one.good != nil {
			sums = append(sums, one.sum)
		}
	}
	f.known = known
	if slices.Equal(sums, f.sums) {
		return nil, errors.Join(errs...)
	}
	if f.refusal != nil && slices.Equal(sums, f.refusedSums) {
		return nil, errors.Join(append(errs, f.refusal)...)
	}

	whole := agentconfig.NewDocument()
	for _, name := range names {
		part := fresh[name]
		if part == nil && known[name].good != nil {
			part, _ = decode(known[name].good) // as it did before
		}
		if part != nil {
			whole.Policies = append(whole.Policies, part.Policies...)
		}
	}
	if err := whole.Validate(); err != nil {
		f.refusedSums, f.refusal = sums, fmt.Errorf("%s: %w", f.path, err)
		return nil, errors.Join(append(errs, f.refusal)...)
	}
	f.sums = sums
	return &whole, errors.Join(errs...)
}

func decode(data []byte) (*agentconfig.Document, error) {
	doc, err := agentconfig.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return &doc, nil
}

// refresh returns the file's document if that is good and new.
func (f *file) refresh(name string) (*agentconfig.Document, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if old := f.settled; old != nil && os.SameFile(old, info) && old.Size() == info.Size() && old.Mode() == info.Mode() && old.ModTime().Equal(info.ModTime()) {
		return nil, f.err
	}
	f.settled = nil
	reader, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	// A pipe, as from a shell's process substitution, can be read only once.
	if time.Since(info.ModTime()).Abs() > settleTime || !info.Mode().IsRegular() {
		f.settled = info
	}
	// UTF-16 may take twice the limit, which Decode holds.
	data, err := io.ReadAll(io.LimitReader(reader, 2*agentconfig.MaxDocumentBytes+4))
	if f.err = err; err != nil {
		return nil, err
	}
	sum := digestOf(data)
	if sum == f.sum { // a young file is read again and again
		return nil, nil
	}
	var doc *agentconfig.Document
	if doc, f.err = decode(data); f.err == nil {
		f.good, f.sum = data, sum
	}
	return doc, f.err
}

// list returns path if it is a file, and else its entries that end in suffix.
// Hidden ones are the kubelet's and editors' own.
func list(path, suffix string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, suffix) && !strings.HasPrefix(name, ".") && !entry.IsDir() {
			names = append(names, filepath.Join(path, name))
		}
	}
	return names, nil
}
