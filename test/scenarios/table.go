package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
)

const tableHead = "| Name | Scenario | No agent | HAProxy | Agent | Target | Lost at most half of |\n|---|---|---|---|---|---|---|"

// row is what a scenario saw with one policy, and whether the agent met the target.
type row struct {
	// policy tells the rows of one scenario apart.
	policy                 string
	direct, haproxy, agent string
	target                 string
	met                    bool
	// halved comes from halved. It is empty where no protection could save half of the lost calls.
	halved string
}

// halved says whether the agent lost at most half of what the others did.
func halved(agent, direct, haproxy float64) string {
	answer := func(other float64) string {
		switch {
		case agent == 0 && other == 0:
			return "neither lost any"
		case agent <= other/2:
			return "yes"
		}
		return "no"
	}
	return fmt.Sprintf("No agent's: %s. HAProxy's: %s", answer(direct), answer(haproxy))
}

// result is a scenario's rows, or why it did not run.
type result struct {
	rows []row
	err  error
}

// print returns an error unless the scenario ran and met all its targets.
func (r result) print(w io.Writer, s scenario) error {
	if r.err != nil {
		fmt.Fprintf(w, "| `%s` | %s | | | did not run | | |\n", s.name, s.title)
		return fmt.Errorf("%s: %w", s.name, r.err)
	}
	var misses []error
	for _, row := range r.rows {
		title := s.title
		if row.policy != "" {
			title += "; " + row.policy
		}
		verdict := "Met"
		if !row.met {
			verdict = "**Missed**"
			misses = append(misses, fmt.Errorf("%s (%s): the target was missed", s.name, title))
		}
		fmt.Fprintf(w, "| `%s` | %s | %s | %s | %s | %s: %s | %s |\n",
			s.name, title, row.direct, row.haproxy, row.agent, verdict, row.target, cmp.Or(row.halved, "Does not apply"))
	}
	return errors.Join(misses...)
}
