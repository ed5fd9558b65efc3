package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/npuguard/npuguard/client"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func ExampleSubscribe() {
	credential, stop := exampleNode() // on a real node, "/var/lib/npuguard/creds/observer/nats.json"
	defer stop()
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Credential: credential})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	var saved []byte // in a file or a database, with whatever the facts lead to
	for range 2 {    // as if the program were started twice
		var from client.Position
		if err := from.UnmarshalText(saved); err != nil {
			log.Fatal(err)
		}
		for msg, err := range client.Subscribe[*pb.ResetFinished](ctx, c, from) {
			if errors.Is(err, client.ErrGap) {
				log.Print("some resets may be missing")
				continue
			}
			if err != nil {
				log.Fatal(err)
			}
			fmt.Println(msg.Body.GetInfo().GetId(), msg.Body.GetResult().GetOutcome())
			saved, _ = msg.Position.MarshalText()
			break
		}
	}
	// Output:
	// reset-1 OUTCOME_FAILED
	// reset-2 OUTCOME_SUCCEEDED
}

func ExampleClient_History() {
	credential, stop := exampleNode()
	defer stop()
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Credential: credential})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	query := client.Query{Filter: "reset.started", Limit: 1}
	for more := true; more; {
		page, err := c.History(ctx, query)
		if err != nil {
			log.Fatal(err)
		}
		for _, fact := range page.Facts {
			fmt.Println(fact.GetResetStarted().GetInfo().GetId())
		}
		query.After, more = page.Next, page.More
	}
	// Output:
	// reset-1
	// reset-2
}

func ExampleState() {
	credential, stop := exampleNode()
	defer stop()
	ctx := context.Background()
	c, err := client.Connect(ctx, client.Options{Credential: credential})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	state, err := client.State[*pb.HookrunnerState](ctx, c)
	if err != nil {
		log.Fatal(err)
	}
	for _, plugin := range state.Body.GetPlugins().GetPlugins() {
		fmt.Println(plugin.GetName(), "is on")
	}
	// Output:
	// outbandReset is on
	// resetRecord is on
}
