package rig

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// The names that a Policy and a Dependency have in metrics, logs and errors.
const (
	PolicyName     = "checkout"
	DependencyName = "payments"
)

// Policy is a ResiliencePolicy.
type Policy struct {
	// Manifest, unless empty, is the whole policy.
	Manifest string
	// Spec holds further fields of the spec, one line of YAML each.
	Spec         []string
	Dependencies []Dependency
	// Override, unless empty, is the incident switch's annotation for all
	// dependencies, such as "Open until 2030-01-02T15:04:05Z".
	Override string
	// Overrides holds such annotations for a "dependency" or a "dependency.route".
	Overrides map[string]string
	// SecretsDir holds a folder for each Secret that the policy names.
	SecretsDir string
	// Amend, unless nil, edits the rendering that an Agent is given. It stands for what the
	// operator takes from other objects.
	Amend func(*agentconfig.Policy)
}

// Dependency is one of a Policy's dependencies.
type Dependency struct {
	Name      string // DependencyName if empty
	Host      string // 127.0.0.1 if empty
	Port      Port
	MorePorts []Port // with any, it has ports in place of port
	LocalPort Port   // none if zero
	// Rules holds further fields, one line of YAML each.
	Rules []string
}

// YAML returns the manifest that a user would write.
func (p Policy) YAML() string {
	if p.Manifest != "" {
		return p.Manifest
	}
	lines := []string{
		"apiVersion: breakwater.dev/v1alpha1",
		"kind: ResiliencePolicy",
		"metadata:",
		"  name: " + PolicyName,
	}
	var annotations []string
	if p.Override != "" {
		annotations = append(annotations, "override.breakwater.dev/all: '"+p.Override+"'")
	}
	for _, subject := range slices.Sorted(maps.Keys(p.Overrides)) {
		annotations = append(annotations, "override.breakwater.dev/"+subject+": '"+p.Overrides[subject]+"'")
	}
	if len(annotations) > 0 {
		lines = append(lines, "  annotations: {"+strings.Join(annotations, ", ")+"}")
	}
	lines = append(lines, "spec:", "  selector: {}")
	for _, field := range p.Spec {
		lines = append(lines, "  "+field)
	}
	lines = append(lines, "  dependencies:")
	for _, dep := range p.Dependencies {
		lines = append(lines,
			"  - name: "+cmp.Or(dep.Name, DependencyName),
			fmt.Sprintf("    host: %q", cmp.Or(dep.Host, "127.0.0.1")),
			"    "+dep.ports())
		if dep.LocalPort != 0 {
			lines = append(lines, "    localPort: "+dep.LocalPort.String())
		}
		for _, field := range dep.Rules {
			lines = append(lines, "    "+field)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

func (d Dependency) ports() string {
	if len(d.MorePorts) == 0 {
		return "port: " + d.Port.String()
	}
	list := d.Port.String()
	for _, port := range d.MorePorts {
		list += ", " + port.String()
	}
	return "ports: [" + list + "]"
}

// Render passes the policy through `kubectl-breakwater render`.
func (p Policy) Render(ctx context.Context) ([]byte, error) { return p.Plugin(ctx, "render") }

// Plugin runs a command of kubectl-breakwater with the policy as its file, and returns its output.
func (p Policy) Plugin(ctx context.Context, args ...string) ([]byte, error) {
	cli, err := cliBinary()
	if err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, cli, slices.Concat(args, []string{"-f", "-", "--secrets-dir", p.SecretsDir})...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(p.YAML()), &stderr
	cmd.Env = append(os.Environ(), "GOGC=off") // a third of so short a run, and the suites make hundreds
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s\n%s", args[0], err, &stderr, p.YAML())
	}
	return out, nil
}
