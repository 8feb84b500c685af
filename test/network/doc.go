// Package network tests the agent on networks of its own: one that loses hosts, and pods whose
// sockets it audits. The tests have the e2e tag, since they need root and ip to make their namespaces.
package network
