package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/test/rig"
)

func TestAMissOrAnErrorFailsTheRun(t *testing.T) {
	for _, c := range []struct {
		result result
		shows  string
		fails  bool
	}{
		{result{rows: []row{{met: true}}}, "Met", false},
		{result{rows: []row{{met: true}, {met: false}}}, "**Missed**", true},
		{result{err: errors.New("no HAProxy")}, "did not run", true},
	} {
		var table strings.Builder
		err := c.result.print(&table, scenario{})
		if (err != nil) != c.fails || !strings.Contains(table.String(), c.shows) {
			t.Errorf("want %q, got error %v and\n%s", c.shows, err, &table)
		}
	}
}

func TestHalvedComparesWithEachWay(t *testing.T) {
	rig.Equal(t, "half of one", halved(5, 10, 9), "No agent's: yes. HAProxy's: no")
	rig.Equal(t, "nothing to halve", halved(0, 10, 0), "No agent's: yes. HAProxy's: neither lost any")
}
