// Package configmap tests the cmwriter together with the real upgrader, bus and API server.
// The test stands in for the detector and the resetter.
package configmap
