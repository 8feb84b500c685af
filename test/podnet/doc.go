// Package podnet runs tests in a network namespace that plays the pod. Its one link leads to a
// second namespace, with no route out, that holds the dependencies' hosts in 10.96.0.0/24.
package podnet
