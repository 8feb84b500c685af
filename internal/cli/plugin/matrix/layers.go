package matrix

import (
	"slices"
	"strconv"

	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/explain"
	"github.com/breakwater-dev/breakwater/internal/render"
)

func (r *Row) setValues(layers []render.Layer) {
	r.Values = explain.Chosen(layers)
	if r.Owner != "" {
		r.Inherits = []string{r.Owner}
		layers = layers[:len(layers)-1] // the route's, which that stands for
	}
	for _, layer := range slices.Backward(layers) {
		decides := slices.ContainsFunc(r.Values, func(v explain.Value) bool { return v.From == layer.Name })
		if decides && layer.Inherited() && layer.Name != r.Owner {
			r.Inherits = append(r.Inherits, layer.Name)
		}
	}
}

// ShowLayers writes, for each policy, the values that are not built in and the layer of each.
// A route shows only those in which it differs from its dependency. It needs AllLayers.
func (m *Matrix) ShowLayers(screen *display.Screen) {
	for i, rows := range m.byPolicy() {
		if i > 0 {
			screen.Line()
		}
		screen.Line(display.Bold.Text(rows[0].title()))
		table := &display.Table{Indent: 2, Headings: []string{"DEPENDENCY", "FIELD", "VALUE", "FROM"}}
		var dependency Row
		for _, row := range rows {
			if row.Route == "" {
				dependency = row
			}
			row.addLayers(table, &dependency)
		}
		screen.Table(table)
	}
}

func (r *Row) addLayers(table *display.Table, dependency *Row) {
	name := r.Dependency
	add := func(field, value, from string) {
		table.Add(display.Plain.Text(name), display.Plain.Text(field), display.Plain.Text(value), display.Plain.Text(from))
		name = ""
	}
	if r.Route != "" {
		name = "└ " + r.Route
		layer := "route " + r.Route
		if r.Owner != "" {
			layer += " of " + r.Owner
		}
		add("match", r.Match, layer)
		if r.Idempotent || r.Unrepeatable {
			add("idempotent", strconv.FormatBool(r.Idempotent), layer)
		}
		if r.Streaming {
			add("streaming", "true", layer)
		}
	} else if len(r.Values) == 0 {
		add("every field", "", render.BuiltInLayer)
	}
	for _, value := range r.Values {
		if r.Route == "" || !slices.Contains(dependency.Values, value) {
			add(value.Field, value.Value, value.Origin())
		}
	}
}
