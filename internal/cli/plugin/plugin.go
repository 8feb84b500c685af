// Package plugin is the command line of kubectl-breakwater. Each command has a
// file here for its flags, and a package below for its logic.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/manifest"
)

// The exit codes.
const (
	ExitOK = 0
	// ExitError means that the command could not do its work.
	ExitError = 1
	// ExitFindings means that it could, and that what it checked is not in order.
	ExitFindings = 2
)

// errFindings ends a command whose output has already said what is wrong.
var errFindings = errors.New("findings")

// completionName is the program that kubectl runs to complete a plugin's arguments.
const completionName = "kubectl_complete-breakwater"

// Run runs a command line, which starts with the program's name, and returns its exit code.
func Run(ctx context.Context, commandLine []string, stdin io.Reader, stdout, stderr io.Writer) int {
	args := commandLine[1:]
	if strings.TrimSuffix(filepath.Base(commandLine[0]), ".exe") == completionName {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := NewCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return ExitOK
	case errors.Is(err, errFindings):
		return ExitFindings
	}
	errs := []error{err}
	if faults, ok := errors.AsType[manifest.ObjectErrors](err); ok {
		errs = faults.Unwrap()
	}
	for _, err := range errs {
		// Further lines are indented, so that none passes for a message of its own.
		prefix := "error: "
		for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
			fmt.Fprintln(stderr, prefix+display.Printable(strings.Trim(line, "\t")))
			prefix = "  "
		}
	}
	return ExitError
}

// NewCommand returns the root command.
func NewCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-breakwater",
		Short: "Work with Breakwater's resilience policies",
		Example: `  kubectl breakwater status checkout        # which breakers are open, and why
  kubectl breakwater top checkout           # which dependency is slow or failing
  kubectl breakwater open checkout reviews  # cut it off for a while`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl breakwater"},
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	s := newSession(root)
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("See what is happening:", newStatusCommand(s), newTopCommand(s), newExplainCommand(s))
	group("Step in:",
		newOverrideCommand(s, "open", agentconfig.OverrideOpen, "Reject every call to a dependency for a time"),
		newOverrideCommand(s, "close", agentconfig.OverrideClosed, "Keep a dependency's breaker closed for a time"),
		newOverrideCommand(s, "bypass", agentconfig.OverrideBypass, "Switch a dependency's rules off for a time"),
		newResetCommand(s), newQueueCommand(s))
	group("Write policies:", newDiscoverCommand(s), newLintCommand(s), newMatrixCommand(s), newRecommendCommand(s), newRenderCommand(s))
	return root
}

func warn(stderr io.Writer, messages ...string) {
	for _, message := range messages {
		fmt.Fprintln(stderr, "warning:", display.Printable(message))
	}
}

// arguments checks the number of a command's arguments, and on a mistake gives its usage.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("got %s; usage: %s", display.Count(len(args), "argument", "arguments"), cmd.UseLine())
		}
		return nil
	}
}
