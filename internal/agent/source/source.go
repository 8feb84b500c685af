// Package source feeds an agent its configuration, from files and from the
// operator's stream, and reports the agent's state up that stream.
//
// Files serve until the first snapshot. From then on only snapshots do, also
// after a restart, so a stale volume never revives a deleted policy.
package source

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/breakwater-dev/breakwater/internal/agent/statedir"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// pollInterval leaves half of the promised second for loading. Polling, unlike
// inotify, survives renames, symlink swaps and a node that is out of watches.
const pollInterval = 500 * time.Millisecond

// What is kept in Options.StateDir.
const (
	snapshotFile = "snapshot.json"
	caFile       = "operator-ca.crt"
)

// Agent is what a Source configures. Calls of Apply and Refuse never overlap.
type Agent interface {
	// Apply runs a valid document.
	Apply(agentconfig.Document)
	// Refuse records why the newest document does not run; nil clears that.
	Refuse(error)
	// Guide passes on what the operator says of a dependency, and Unguide
	// forgets all of that, since it no longer is kept current.
	Guide(agentconfig.Guidance)
	Unguide()
	State() agentconfig.State
	// Changed fires, coalesced, when State may differ.
	Changed() <-chan struct{}
}

// Options say where configuration comes from.
type Options struct {
	// Path is a document, or a folder of files whose names end in ".json".
	Path string
	// StateDir, unless empty, keeps the last snapshot across restarts.
	StateDir string
	// Operator is the "host:port" of the stream. Empty means standalone.
	Operator string
	// TokenFile holds the pod's token. It is read for each connection.
	TokenFile string
	// OperatorCA holds the roots, in PEM, that verify the operator until it has
	// sent newer ones. Files in Path whose names end in ".crt" add to either.
	OperatorCA string
}

// AddFlags binds the options to flags and to the environment.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Path, "config", "", "a rendered document, or a folder of them; reloaded within 1 s of a change")
	flags.StringVar(&o.StateDir, "state-dir", "", "a folder for what must outlive a restart")
	flags.StringVar(&o.Operator, "operator", "", "host:port of the operator's stream, verified by the PEM in $"+agentconfig.OperatorCAVariable)
	flags.StringVar(&o.TokenFile, "token-file", "", "the pod-bound token that is presented to the operator")
	o.OperatorCA = os.Getenv(agentconfig.OperatorCAVariable)
}

// Source keeps one Agent configured.
type Source struct {
	options Options
	agent   Agent
	log     *slog.Logger
	store   statedir.Dir

	mu sync.Mutex
	// files is nil once a snapshot has superseded them, or with no Path.
	files *files
	// snapshot identifies the one that runs, so that a repeat is not applied.
	snapshot digest
	refused  error
}

// Open gives the agent its first document before it returns. A standalone
// agent with bad files is an error. With an operator nothing is: the pod must
// start, and the agent reports the fault.
func Open(options Options, agent Agent, log *slog.Logger) (*Source, error) {
	standalone := options.Operator == ""
	if standalone && options.Path == "" {
		return nil, errors.New("--config is required: make one with `kubectl breakwater render -f policy.yaml`")
	}
	s := &Source{options: options, agent: agent, log: log, store: statedir.Dir(options.StateDir)}
	if !standalone && s.restoreSnapshot() {
		return s, nil
	}
	doc := agentconfig.NewDocument()
	if options.Path != "" {
		s.files = &files{path: options.Path}
		read, err := s.files.scan()
		if err != nil && standalone {
			return nil, err
		}
		s.refuse(err)
		if read != nil {
			doc = *read
		}
	}
	agent.Apply(doc)
	return s, nil
}

// Run follows the files and the stream until ctx ends.
func (s *Source) Run(ctx context.Context) {
	var group sync.WaitGroup
	if s.options.Operator != "" {
		group.Go(func() { s.followOperator(ctx) })
	}
	ticker := time.NewTicker(pollInterval)
	for ctx.Err() == nil && s.reloadFiles() {
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	ticker.Stop()
	group.Wait()
}

// reloadFiles reports whether the files still serve.
func (s *Source) reloadFiles() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files == nil {
		return false
	}
	changed, err := s.files.scan()
	s.refuse(err)
	if changed != nil {
		s.agent.Apply(*changed)
	}
	return true
}

func (s *Source) restoreSnapshot() bool {
	data, err := s.store.Load(snapshotFile)
	if err == nil {
		_, err = s.applySnapshot(data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.log.Warn("the saved snapshot is unusable, so the files serve until the operator answers", "error", err)
	}
	return err == nil
}

// applySnapshot reports whether data differs from the snapshot before it.
func (s *Source) applySnapshot(data []byte) (changed bool, err error) {
	doc, err := agentconfig.Decode(bytes.NewReader(data))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuse(err)
	s.files = nil // even after an error: they are no newer, and would clear it
	sum := digestOf(data)
	if err != nil || sum == s.snapshot {
		return false, err
	}
	s.snapshot = sum
	s.agent.Apply(doc)
	return true, nil
}

// refuse tells the agent of each error once.
func (s *Source) refuse(err error) {
	if (err == nil) == (s.refused == nil) && (err == nil || err.Error() == s.refused.Error()) {
		return
	}
	s.refused = err
	s.agent.Refuse(err)
}
