package api

import (
	"bytes"
	"context"
	_ "embed"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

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

// getHealth says that the process answers. It leaves Kafka out of it: a restart would not mend an outage, and would lose time.
func getHealth(context.Context, *call) (answer, error) {
	return ok(map[string]string{"status": "ok"}, nil)
}

func getOpenAPI(context.Context, *call) (answer, error) {
	return answer{status: http.StatusOK, contentType: "application/yaml", body: openAPI}, nil
}

func (s *Server) getMetrics(ctx context.Context, c *call) (answer, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(&s.service.Metrics, changeMetrics(ctx, c.session))
	families, err := registry.Gather()
	if err != nil {
		return answer{}, err
	}
	var body bytes.Buffer
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&body, family); err != nil {
			return answer{}, err
		}
	}
	return answer{status: http.StatusOK, contentType: string(expfmt.NewFormat(expfmt.TypeTextPlain)), body: body.Bytes()}, nil
}
