package hub

import (
	"time"

	"github.com/nats-io/jwt/v2"

	"github.com/npuguard/npuguard/internal/bus"
)

// NATS sends an answer on whatever subject a request names, and checks no permission for that. So
// the streams have an account with no users, the nodes a second and all other clients a third.
// An answer then comes back into an account that stores nothing.
//
// Each of the two reaches the streams through a single export, its door. That must stay so:
// the server stops an answer from going back in only through the export that it came out of.
const (
	nodesDoor   = "nodes."
	clientsDoor = "clients."

	// answerLife is how long the way back stays open after a request, or after each part of an answer.
	answerLife = 30 * time.Second
)

// JoinAccounts says what may cross between the accounts. Each credential's permissions narrow that.
func JoinAccounts(streams, nodes, clients *jwt.AccountClaims) {
	streams.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit}
	open := func(door string, answers jwt.ResponseType, to *jwt.AccountClaims, renamed map[string]string, same ...string) {
		streams.Exports.Add(&jwt.Export{Subject: jwt.Subject(door + ">"), Type: jwt.Service, ResponseType: answers, ResponseThreshold: answerLife})
		streams.AddMapping(jwt.Subject(door+">"), jwt.WeightedMapping{Subject: ">"})
		for _, subject := range same {
			renamed[subject] = subject
		}
		for local, inside := range renamed {
			to.Imports.Add(&jwt.Import{Account: streams.Subject, Type: jwt.Service, Subject: jwt.Subject(door + inside), LocalSubject: jwt.RenamingSubject(local)})
		}
	}
	queries := brakeImports()
	queries[pauseQuery], queries[limitQuery], queries[partsQuery] = pauseGet, limitGet, partsGet
	open(nodesDoor, jwt.ResponseTypeSingleton, nodes, queries, bus.JournalIngest+".>", bus.StateIngest+".>", slotIngest+".>", brakeIngest+".>", partsIngest+".>")
	open(clientsDoor, jwt.ResponseTypeStream, clients, map[string]string{apiPrefix + ">": streamsAPI + ">", limitQuery: limitGet},
		bus.StateIngest+".>", writerIngest+".>", pauseIngest, slotIngest+".>", brakeOrderIngest)

	// These cross as plain messages, so a call keeps the reply subject that its node checks.
	share := func(subject string, from *jwt.AccountClaims, to ...*jwt.AccountClaims) {
		from.Exports.Add(&jwt.Export{Subject: jwt.Subject(subject), Type: jwt.Stream})
		for _, account := range to {
			account.Imports.Add(&jwt.Import{Account: from.Subject, Type: jwt.Stream, Subject: jwt.Subject(subject)})
		}
	}
	share(bus.Public+".>", streams, nodes, clients)
	share(pausePublic, streams, nodes, clients)
	share(brakePublic, streams, nodes, clients)
	share(callPrefix+".>", clients, nodes)
	share(replyPrefix+".>", nodes, clients)
	// A leaf is told of a mapping as of a subscription, for good. So this one, which changes no subject, spares
	// the servers from telling every node of each new caller, and no answer is given before its leaf has been told.
	nodes.AddMapping(allReplies, jwt.WeightedMapping{Subject: replyPrefix + ".{{wildcard(1)}}.>"})
}
