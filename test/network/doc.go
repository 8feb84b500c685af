// Package network tests the agent on a network that loses hosts. The tests have the e2e
// tag, since they need root and ip to make their namespaces.
package network
