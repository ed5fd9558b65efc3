package hub

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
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

// accountKey names the key that signs a role's credentials.
func accountKey(r role.Role) string {
	if r == NodeRole {
		return nodesKey
	}
	return clientsKey
}

// joinAccounts says what may cross between the accounts. Each credential's permissions narrow that.
func joinAccounts(streams, nodes, clients *jwt.AccountClaims) {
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
	open(nodesDoor, jwt.ResponseTypeSingleton, nodes, map[string]string{pauseQuery: pauseGet, limitQuery: limitGet},
		bus.JournalIngest+".>", bus.StateIngest+".>", slotIngest+".>")
	open(clientsDoor, jwt.ResponseTypeStream, clients, map[string]string{apiPrefix + ">": streamsAPI + ">", limitQuery: limitGet},
		bus.StateIngest+".>", writerIngest+".>", pauseIngest, slotIngest+".>")

	// These cross as plain messages, so a call keeps the reply subject that its node checks.
	share := func(subject string, from *jwt.AccountClaims, to ...*jwt.AccountClaims) {
		from.Exports.Add(&jwt.Export{Subject: jwt.Subject(subject), Type: jwt.Stream})
		for _, account := range to {
			account.Imports.Add(&jwt.Import{Account: from.Subject, Type: jwt.Stream, Subject: jwt.Subject(subject)})
		}
	}
	share(bus.Public+".>", streams, nodes, clients)
	share(pausePublic, streams, nodes, clients)
	share(callPrefix+".>", clients, nodes)
	share(replyPrefix+".>", nodes, clients)
}

// writeAccounts writes the part of the servers' configuration that says whom to trust.
func (k Keys) writeAccounts() error {
	operator, operatorID, err1 := k.key(operatorKey)
	records, err2 := k.ledger()
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	names, accounts := []string{systemKey, streamsKey, nodesKey, clientsKey}, map[string]*jwt.AccountClaims{}
	for _, name := range names {
		_, id, err := k.key(name)
		if err != nil {
			return err
		}
		accounts[name] = jwt.NewAccountClaims(id)
		accounts[name].Name = "npuguard-" + strings.TrimSuffix(name, ".nk")
	}
	joinAccounts(accounts[streamsKey], accounts[nodesKey], accounts[clientsKey])
	applyRevocations(records, accounts)
	operatorJWT, err := k.operatorJWT(operator, operatorID)
	if err != nil {
		return err
	}
	text := fmt.Appendf(nil, "operator: %q\nsystem_account: %q\nresolver: MEMORY\nresolver_preload {\n", operatorJWT, accounts[systemKey].Subject)
	for _, name := range names {
		token, err := accounts[name].Encode(operator)
		if err != nil {
			return err
		}
		text = fmt.Appendf(text, "  %s: %q\n", accounts[name].Subject, token)
	}
	return writeFile(filepath.Join(k.ServerDir(), AccountsFile), append(text, "}\n"...), 0o644)
}

// operatorJWT is signed once, since a server refuses to reload a configuration in which it has changed.
func (k Keys) operatorJWT(operator nkeys.KeyPair, id string) (string, error) {
	path := k.secret("operator.jwt")
	if old, err := readFile(path); !errors.Is(err, fs.ErrNotExist) {
		return string(old), err
	}
	claims := jwt.NewOperatorClaims(id)
	claims.Name = "npuguard"
	token, err := claims.Encode(operator)
	if err != nil {
		return "", err
	}
	return token, writeFile(path, []byte(token), 0o600)
}
