package capture

import "time"

// Installer says who loads the table into the pod.
type Installer int

const (
	// InitContainer has ended before the agent starts.
	InitContainer Installer = iota
	// NodeInstaller works beside the pod's start. It may be late, or absent.
	NodeInstaller
)

// Wait is how long an agent stays Starting for want of the table, which holds
// back the app.
func (i Installer) Wait() time.Duration {
	if i == NodeInstaller {
		return 3 * time.Second
	}
	return 0
}

// noRules gives cause and cure of a missing table.
func (i Installer) noRules() string {
	if i == NodeInstaller {
		return "the node installer has loaded no capture rules into the pod; install it with `kubectl apply -k config/node` " +
			"or the chart's node.enabled, read its log if it runs on this node, or set spec.agent.capture to Proxy"
	}
	return "the pod has no capture rules for the agent's UID; the log of its install-capture init container says why, and agent.capture: Proxy needs none"
}
