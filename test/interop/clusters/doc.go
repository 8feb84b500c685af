// Package clusters runs clients that learn their servers' addresses from the servers, and so
// need capture. The tests have the e2e tag, since they need root and ip to make their namespaces.
package clusters
