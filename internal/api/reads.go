package api

import (
	"context"
	_ "embed"
	"net/http"
	"strconv"

	"github.com/kbal/kbal/internal/executor"
	"github.com/kbal/kbal/internal/fault"
)

//go:embed openapi.yaml
var openAPI []byte

func getState(ctx context.Context, c *call) (answer, error) { return ok(c.session.Status(ctx)) }

func getLoad(ctx context.Context, c *call) (answer, error) { return ok(c.session.Brokers(ctx)) }

func getPartitions(ctx context.Context, c *call) (answer, error) {
	return ok(c.session.Describe(ctx, c.describe))
}

func getAnomalies(ctx context.Context, c *call) (answer, error) {
	return ok(c.session.Check(ctx))
}

func getChange(ctx context.Context, c *call) (answer, error) {
	id, err := strconv.Atoi(c.id)
	if err != nil {
		return answer{}, fault.Refuse("%w: %q", executor.ErrUnknownChange, c.id).WithHint("/v1/state lists the changes")
	}
	return ok(c.session.Change(ctx, id))
}

// getHealth does not ask Kafka, since a failed probe restarts kbal, and that would not end an outage.
func getHealth(context.Context, *call) (answer, error) {
	return ok(map[string]string{"status": "ok"}, nil)
}

func getOpenAPI(context.Context, *call) (answer, error) {
	return answer{status: http.StatusOK, contentType: "application/yaml", body: openAPI}, nil
}
