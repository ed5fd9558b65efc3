// Package npuguardv1 holds the messages that npuguard's services exchange.
//
// Journal subjects carry a [Fact] and state subjects a [Snapshot]. The schemas
// only grow, so a reader must ignore fields and kinds that it does not know.
package npuguardv1
