// Package nic reads the addresses of the host's network interfaces.
package nic

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// Addresses gives those of each named interface that exists, in the kernel's order.
func Addresses(names []string) (map[string][]netip.Addr, error) {
	if len(names) == 0 {
		return nil, nil
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("list the interfaces: %w", err)
	}
	found := map[string][]netip.Addr{}
	for _, i := range interfaces {
		if !slices.Contains(names, i.Name) {
			continue
		}
		addresses, err := i.Addrs()
		if err != nil {
			return nil, fmt.Errorf("list the addresses of %s: %w", i.Name, err)
		}
		for _, a := range addresses {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil {
				found[i.Name] = append(found[i.Name], prefix.Addr())
			}
		}
	}
	return found, nil
}
