package admin

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nats-io/jwt/v2"

	"github.com/npuguard/npuguard/internal/host/durable"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
)

// accountKey names the key that signs a role's credentials.
func accountKey(r role.Role) string {
	if r == hub.NodeRole {
		return nodesKey
	}
	return clientsKey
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
	hub.JoinAccounts(accounts[streamsKey], accounts[nodesKey], accounts[clientsKey])
	applyRevocations(records, accounts)
	// It is signed once, since a server refuses to reload a configuration in which it has changed.
	operatorJWT, err := k.once("operator.jwt", func() ([]byte, error) {
		claims := jwt.NewOperatorClaims(operatorID)
		claims.Name = "npuguard"
		token, err := claims.Encode(operator)
		return []byte(token), err
	})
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
	return durable.WriteFile(filepath.Join(k.ServerDir(), AccountsFile), append(text, "}\n"...), 0o644)
}
