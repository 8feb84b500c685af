package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// written is a value in a spec. The members of a list have the list's key.
type written struct {
	at     *field.Path
	key    string
	value  any
	schema *schema.Structural
}

// walkSpec visits, in a fixed order, each value of an object's spec that the schema knows.
func (v *validator) walkSpec(object map[string]any, visit func(written)) {
	written{at: field.NewPath("spec"), key: "spec", value: object["spec"], schema: new(v.structural.Properties["spec"])}.walk(visit)
}

func (w written) walk(visit func(written)) {
	visit(w)
	switch value := w.value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if property, known := w.schema.Properties[key]; known {
				written{w.at.Child(key), key, value[key], &property}.walk(visit)
			} else if labels := w.schema.AdditionalProperties; labels != nil && labels.Structural != nil {
				written{w.at.Child(key), "", value[key], labels.Structural}.walk(visit)
			}
		}
	case []any:
		for i := 0; i < len(value) && w.schema.Items != nil; i++ {
			written{w.at.Index(i), w.key, value[i], w.schema.Items}.walk(visit)
		}
	}
}

// addHints rewords the errors on values that are common mistakes. The schema's own
// errors name a type or a pattern, and not what to write.
func (v *validator) addHints(object map[string]any, bare []BareKey, errs field.ErrorList) {
	if len(errs) == 0 {
		return
	}
	hints := map[string]*field.Error{}
	v.walkSpec(object, func(w written) {
		if hint := w.hint(); hint != "" {
			hints[w.at.String()] = field.Invalid(w.at, w.shown(), hint)
		}
	})
	for _, key := range bare {
		if key.Type == "object" && key.Key != "" {
			hints[key.At.String()] = field.Required(key.At, fmt.Sprintf("a key with no value is dropped: fill it in, or write %s: {}", key.Key))
		}
	}
	for i, err := range errs {
		errs[i] = cmp.Or(hints[err.Field], err)
	}
}

// shown leaves out a URL, which may hold a password.
func (w written) shown() any {
	if w.key == "host" {
		return field.OmitValueType{}
	}
	return w.value
}

// hint says what to write in place of the value, supposing that it was refused. It may be empty.
func (w written) hint() string {
	switch w.value.(type) {
	case string, int64, float64, bool:
	default:
		return ""
	}
	text := fmt.Sprint(w.value)
	_, isText := w.value.(string)
	switch {
	case w.isDuration():
		return durationHint(text)
	case w.schema.Type == "integer" || w.schema.Type == "number":
		return w.numberHint(text, isText)
	case w.schema.Type == "string" && !isText && (w.schema.ValueValidation == nil || w.schema.ValueValidation.Enum == nil):
		return "must be text: put it in quotes"
	case w.key == "host":
		return hostHint(text)
	case w.key == "methods" && text != strings.ToUpper(text):
		return "write " + strings.ToUpper(text)
	case (w.key == "path" || w.key == "pathPrefix") && strings.Contains(text, "?"):
		return "takes no query: match its parameters with match.query"
	}
	return ""
}

func (w written) isDuration() bool {
	return w.schema.Type == "string" && slices.ContainsFunc(w.schema.XValidations, func(rule apiextensionsv1.ValidationRule) bool {
		return strings.Contains(rule.Rule, "duration(self)")
	})
}

func durationHint(text string) string {
	if length, err := time.ParseDuration(text); err == nil && length == 0 {
		return "must be a positive duration, and zero does not mean no limit: write one such as 1ms or 24h, or leave the field out to inherit it"
	}
	if number, err := strconv.ParseFloat(text, 64); err == nil && number > 0 {
		return fmt.Sprintf("must be a positive duration with a unit: write %[1]sms or %[1]ss", strconv.FormatFloat(number, 'f', -1, 64))
	}
	return ""
}

func (w written) numberHint(text string, isText bool) string {
	digits, hasSign := strings.CutSuffix(text, "%")
	digits = strings.TrimSpace(digits)
	number, err := strconv.ParseFloat(digits, 64)
	switch {
	case err == nil && hasSign:
		return fmt.Sprintf("write %s, with no %% sign", digits)
	case err == nil && isText:
		return fmt.Sprintf("write %s, with no quotes", digits)
	case err == nil && number > 0 && number < 1 && strings.HasSuffix(strings.ToLower(w.key), "percent") && w.schema.Type == "integer":
		return fmt.Sprintf("is a whole percentage, not a fraction: write %.0f", max(1, 100*number))
	case err != nil && w.key == "port":
		return "must be a number: the names of a Service's ports go in a dependency's ports"
	case err != nil && strings.HasSuffix(strings.ToLower(w.key), "statuscodes"):
		return "must be a number: list each status, as in [502, 503, 504]"
	}
	return ""
}

const maxHostLength = 253

func hostHint(text string) string {
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	address, err := url.Parse(text)
	// What is left of a mistyped name or range would be no better.
	if err != nil || address.Hostname() == "" || address.Hostname() == text[2:] || len(text) > maxHostLength {
		return "must be a DNS name, a wildcard such as *.example.com, an IP address or a range, with no scheme, port or path"
	}
	hint := "takes no scheme, port or path: write host: " + address.Hostname()
	if port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme]); port != "" {
		hint += " and port: " + port
	}
	return hint
}
