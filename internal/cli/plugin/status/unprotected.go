package status

import (
	"net"
	"strconv"
	"strings"

	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
)

// maxShownUnprotected keeps the list to a line or two.
const maxShownUnprotected = 8

func (p *Policy) showUnprotected(screen *display.Screen) {
	if len(p.Unprotected) == 0 {
		return
	}
	var names []string
	for _, target := range p.Unprotected[:min(len(p.Unprotected), maxShownUnprotected)] {
		host := target.Address
		if target.Service != nil {
			host = target.Service.Name + "." + target.Service.Namespace
		}
		names = append(names, net.JoinHostPort(host, strconv.Itoa(int(target.Port))))
	}
	if len(names) < len(p.Unprotected) {
		names = append(names, "and "+strconv.Itoa(len(p.Unprotected)-len(names))+" more")
	}
	screen.Line(display.Warning.Textf("  Unprotected (`kubectl breakwater discover %s` prints what to add):", p.Name))
	screen.Line(display.Plain.Text("    " + strings.Join(names, ", ")))
}
