package injector

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// proxied returns a container as Proxy mode leaves it.
func proxied(fields string) *corev1.Container {
	return &injected("{metadata: {}, spec: {containers: [{name: app, "+fields+"}]}}", surroundings("agent: {capture: Proxy}")).Spec.Containers[0]
}

func TestTheAppsNonProxyHostsAreMergedOrLeftInForce(t *testing.T) {
	const merged, leftInForce = "*.corp|db|127.*|", ""
	for fields, want := range map[string]string{
		`args: ["-Dhttp.nonProxyHosts=*.corp|db"]`:                                          merged,
		`command: [sh, -c, "exec java -Dhttp.nonProxyHosts='*.corp|db' App"]`:               merged,
		`command: [sh, -c, "exec java '-Dhttp.nonProxyHosts=*.corp|db' App"]`:               merged,
		`command: [sh, -c, 'exec java -Dhttp.nonProxyHosts=\*.corp\|db App']`:               merged,
		`env: [{name: JAVA_TOOL_OPTIONS, value: '-Dhttp.nonProxyHosts="*.corp|db" -ea'}]`:   merged,
		`env: [{name: _JAVA_OPTIONS, value: "-Dhttp.nonProxyHosts=*.corp|db"}]`:             merged,
		`args: ["-Dhttp.nonProxyHosts="]`:                                                   "127.*|",
		`env: [{name: JVM_MEMORY, valueFrom: {resourceFieldRef: {}}}]`:                      "127.*|",
		`args: ["-Dhttp.nonProxyHosts=a| b|c"]`:                                             leftInForce,
		`args: ["-Dhttp.nonProxyHosts=$(DIRECT)"]`:                                          leftInForce,
		`command: [sh, -c, "java -Dhttp.nonProxyHosts=${DIRECT} App"]`:                      leftInForce,
		`command: [sh, -c, "java -Dhttp.nonProxyHosts='a |b' App"]`:                         leftInForce,
		`env: [{name: JAVA_TOOL_OPTIONS, valueFrom: {configMapKeyRef: {key: jvmOptions}}}]`: leftInForce,
	} {
		container := proxied(fields)
		value := container.Env[lastEnv(container, javaOptions)].Value
		_, added, found := strings.Cut(value, "-Dhttp.proxyPort=14301")
		list := strings.TrimPrefix(added, " -Dhttp.nonProxyHosts=")
		if !found || !strings.HasPrefix(list, want) || (list == "") != (want == leftInForce) {
			t.Errorf("%s: got %s", fields, value)
		}
	}
}

// A space or an open quote in _JAVA_OPTIONS would keep the JVM from starting.
func FuzzNonProxyHosts(f *testing.F) {
	f.Add(`-Dhttp.nonProxyHosts="a|*.b" -Dhttp.nonProxyHosts='c d' -Dhttp.nonProxyHosts=`)
	f.Add(`'-Dhttp.nonProxyHosts=[::1]\|a'`)
	f.Fuzz(func(t *testing.T, text string) {
		hosts, _ := writtenNonProxyHosts(text)
		for _, host := range hosts {
			if host == "" || strings.ContainsAny(host, " \t\n\v\f\r\"'$|") {
				t.Errorf("got the host %q", host)
			}
		}
	})
}
