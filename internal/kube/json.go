package kube

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// exchangeJSON makes one request outside core/v1, for which the client has no registered type. A nil body sends none.
func exchangeJSON(ctx context.Context, request *rest.Request, body, answer any) error {
	if body != nil {
		text, err := json.Marshal(body)
		if err != nil {
			return err
		}
		request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(text)
	}
	result := request.SetHeader("Accept", runtime.ContentTypeJSON).MaxRetries(0).Timeout(requestTimeout).Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	text, _ := result.Raw() // its error is the one above
	if err := json.Unmarshal(text, answer); err != nil {
		return fmt.Errorf("read the answer to %s: %w", request.URL().Path, err)
	}
	return nil
}
