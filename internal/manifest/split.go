package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// MaxFileBytes is the most that is read from one file.
const MaxFileBytes = 32 << 20

// document is one YAML document of a file, or why the rest of the file has none.
type document struct {
	file   string
	number int
	// linesBefore counts those of the file that come before text.
	linesBefore int
	text        []byte
	err         error
}

// parse gives, in its errors, the lines of the file and not of the document.
func (d document) parse() (any, error) {
	if d.err != nil {
		return nil, d.err
	}
	value, err := parse(d.text)
	if err != nil {
		return parse(append(bytes.Repeat([]byte("\n"), d.linesBefore), d.text...))
	}
	return value, nil
}

// parse reads a document as kubectl does, and refuses one of which kubectl would drop a part.
func parse(text []byte) (value any, err error) {
	// UnmarshalStrict would take a key that overrides a merged one for a repeat (kustomize#4144).
	if err := utilyaml.Unmarshal(text, &value); err != nil {
		return nil, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var first, second yaml.Node
	if err := decoder.Decode(&first); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !errors.Is(decoder.Decode(&second), io.EOF) {
		return nil, errors.New(`more follows the first object: put "---" between objects, and end lines with LF or CRLF`)
	}
	return value, checkKeys(&first)
}

// checkKeys refuses a key that one mapping writes twice.
func checkKeys(node *yaml.Node) error {
	lines := map[string]int{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode && child.Tag != "!!merge" {
			if line, repeated := lines[child.Value]; repeated {
				return fmt.Errorf("line %d: key %q already set in line %d", child.Line, child.Value, line)
			}
			lines[child.Value] = child.Line
		}
		if err := checkKeys(child); err != nil {
			return err
		}
	}
	return nil
}

func splitPath(root string) (all []document, err error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return splitFile(root)
	}
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := err == nil && name != "." && strings.HasPrefix(entry.Name(), ".")
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", root, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			return nil
		}
		documents, err := splitFile(filepath.Join(root, name))
		all = append(all, documents...)
		return err
	})
	return all, err
}

func splitFile(name string) ([]document, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return split(name, file)
}

func split(name string, r io.Reader) (documents []document, err error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("%s: larger than %d MiB", name, MaxFileBytes>>20)
	}
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for lines := 0; err == nil; {
		var text []byte
		if text, err = reader.Read(); !errors.Is(err, io.EOF) {
			documents = append(documents, document{file: name, number: len(documents) + 1, linesBefore: lines, text: text, err: err})
		}
		lines += bytes.Count(text, []byte("\n")) + 1 // and the separator
	}
	return documents, nil
}
