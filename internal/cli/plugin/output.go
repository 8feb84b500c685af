package plugin

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
)

// The values of -o.
const (
	formatText     = "text"
	formatWide     = "wide"
	formatJSON     = "json"
	formatYAML     = "yaml"
	formatMarkdown = "markdown"
	formatLayers   = "layers"
	formatMermaid  = "mermaid"
)

// choice is a flag that takes one of some words. The first is its default.
type choice struct {
	value   string
	allowed []string
}

func addChoice(cmd *cobra.Command, name, shorthand, usage string, allowed ...string) *choice {
	c := &choice{allowed[0], allowed}
	cmd.Flags().VarP(c, name, shorthand, usage+": "+strings.Join(allowed, ", "))
	completeFlag(cmd, name, func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return offer(slices.Clone(allowed), typed)
	})
	return c
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("must be one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

// addOutput gives a command -o, with text, json, yaml and any further formats.
func addOutput(cmd *cobra.Command, further ...string) *choice {
	return addChoice(cmd, "output", "o", "the format", append([]string{formatText, formatJSON, formatYAML}, further...)...)
}

// write prints a result as JSON or YAML, or else has show lay it out.
func write[T any](w io.Writer, format *choice, result T, show func(*display.Screen)) error {
	switch format.value {
	case formatJSON:
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	case formatYAML:
		data, err := yaml.Marshal(result)
		if err == nil {
			_, err = fmt.Fprintf(w, "---\n%s", data) // -w prints one document after another
		}
		return err
	}
	return writeText(w, show)
}

func writeText(w io.Writer, show func(*display.Screen)) error {
	screen := &display.Screen{Colour: isTerminal(w) && os.Getenv("NO_COLOR") == ""}
	show(screen)
	_, err := screen.WriteTo(w)
	return err
}

// isTerminal reports whether w obeys escape sequences.
func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}
