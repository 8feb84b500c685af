package lint

import (
	"testing"

	"github.com/breakwater-dev/breakwater/internal/cli/plugin/plugintest"
)

func TestAdviceOnAQueue(t *testing.T) {
	const narrow = "match: {pathPrefix: /charges}, "
	for route, want := range map[string][]string{
		narrow + "fallback: {queue: {url: 'nats://nats'}}":                                    nil,
		narrow + "fallback: {queue: {url: 'nats://nats'}, static: {status: 503}}":             nil,
		narrow + "fallback: {queue: {url: 'tls://nats', keepHeaders: [Authorization]}}":       nil,
		"fallback: {queue: {url: 'nats://nats'}}":                                             {"queue: writes to any path"},
		narrow + "fallback: {queue: {url: 'nats://nats'}, static: {}}":                        {"static: a write that the queue cannot store"},
		narrow + "fallback: {queue: {url: 'nats://nats', keepHeaders: [Authorization]}}":      {"queue.keepHeaders: these credentials"},
		narrow + "fallback: {queue: {url: 'nats://nats', dropHeaders: [Cookie, Host]}}":       {"queue.dropHeaders[1]: this header belongs"},
		narrow + "fallback: {queue: {url: 'tls://nats', keepHeaders: [Proxy-Authorization]}}": {"queue.keepHeaders[0]: this header belongs"},
	} {
		for i := range want {
			want[i] = `advice "p" spec.dependencies[0].routes[0].fallback.` + want[i]
		}
		wantFindings(t, plugintest.Manifest("p", "dependencies: [{name: pay, host: pay.test, port: 80, routes: [{name: a, "+route+"}]}]"), want...)
	}
}
