package injector

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// javaOptions is read by every JVM, as JAVA_TOOL_OPTIONS is. That one often comes
// from an image or envFrom, where it would be replaced unseen. This one overrides
// all others, and the command line too.
const javaOptions = "_JAVA_OPTIONS"

var (
	// nonProxyHosts finds the property's value, which a shell or the JVM may unquote. The
	// second group matches if the list goes on after a space.
	nonProxyHosts = regexp.MustCompile(`-Dhttp\.nonProxyHosts=(\S*)(\s+(?:[^\s-]\S*)?\|)?`)
	unquote       = strings.NewReplacer(`"`, "", `'`, "", `\`, "")
	// hostPatterns is a list that has nothing left to expand, and no shell syntax.
	hostPatterns = regexp.MustCompile(`^[\w.*:/|,\[\]-]*$`)
	// optionsVariable matches the names by which JVMs and their launchers are given options.
	optionsVariable = regexp.MustCompile(`JAVA|JVM|_OPTS$`)
)

// javaProxyOptions returns the value of javaOptions, or false to leave that alone.
func javaProxyOptions(container *corev1.Container) (value string, ok bool) {
	written := slices.Concat(container.Command, container.Args)
	for _, variable := range container.Env {
		written = append(written, variable.Value)
	}
	text := strings.Join(written, " ")
	if strings.Contains(text, "-Dhttp.proxyHost") {
		return "", false
	}
	value = fmt.Sprintf("-Dhttp.proxyHost=%s -Dhttp.proxyPort=%d", proxyHost, agentconfig.ProxyPort)
	// The list also exempts hosts from the app's own HTTPS proxy, so one that cannot be read stays in force.
	hosts, readable := writtenNonProxyHosts(text)
	if readable && !slices.ContainsFunc(container.Env, hidesJavaOptions) {
		value += " -Dhttp.nonProxyHosts=" + strings.Join(append(hosts, javaDirectHosts()...), "|")
	}
	own := lastEnv(container, javaOptions)
	if own < 0 {
		return value, true
	}
	// A reference to an optional source may stay unexpanded, and stop the JVM.
	return extended(container.Env[own], " ", value), container.Env[own].ValueFrom == nil
}

// writtenNonProxyHosts returns the hosts of every list in the text. It reports false
// if one is known only when the container runs, or is broken by a space.
func writtenNonProxyHosts(text string) (hosts []string, readable bool) {
	for _, match := range nonProxyHosts.FindAllStringSubmatch(text, -1) {
		list := unquote.Replace(match[1])
		if match[2] != "" || !hostPatterns.MatchString(list) {
			return nil, false
		}
		hosts = append(hosts, strings.FieldsFunc(list, func(r rune) bool { return r == '|' })...)
	}
	return hosts, true
}

func hidesJavaOptions(variable corev1.EnvVar) bool {
	from := variable.ValueFrom
	return from != nil && from.FieldRef == nil && from.ResourceFieldRef == nil && optionsVariable.MatchString(variable.Name)
}

// javaDirectHosts is noProxy in the JVM's syntax, which has wildcards and no CIDR.
func javaDirectHosts() []string {
	direct := []string{"127.*", "169.254.*"}
	for _, host := range noProxy() {
		switch {
		case strings.Contains(host, ":"):
			direct = append(direct, "["+host+"]")
		case !strings.Contains(host, "/"):
			direct = append(direct, host)
		}
	}
	return direct
}
