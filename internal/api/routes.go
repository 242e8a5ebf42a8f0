package api

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/kbal/kbal/internal/text/units"
)

// route is one method on one path. openapi.yaml describes the same routes.
type route struct {
	method, path string
	params       []param
	// public routes need no token.
	public bool
	// takesPlan says that the body is a plan. Every other route takes no body.
	takesPlan bool
	// shared, if not nil, is where the route's requests wait for their turn and share their answers.
	shared *sharedWork
	handle func(context.Context, *call) (answer, error)
}

func (s *Server) routes() []route {
	const get, post = http.MethodGet, http.MethodPost
	change := func(path string, params ...[]param) route {
		return route{method: post, path: path, params: slices.Concat(append(params, runParams)...), shared: &s.plans, handle: s.planAndRun}
	}
	onBrokers := func(path string, into func(*call) *[]int32) route {
		return change(path, []param{ids("brokers", into).needed(), topicsParam}, shapeParams)
	}
	return []route{
		{method: get, path: "/v1/state", shared: &s.reads, handle: getState},
		{method: get, path: "/v1/load", shared: &s.reads, handle: getLoad},
		{method: get, path: "/v1/partitions", shared: &s.reads, handle: getPartitions, params: []param{
			patterns("topics", func(c *call) *[]string { return &c.describe.Topics }),
			toggle("under-replicated-partitions", func(c *call) *bool { return &c.describe.UnderReplicated }),
			toggle("under-min-isr-partitions", func(c *call) *bool { return &c.describe.UnderMinISR }),
			toggle("unavailable-partitions", func(c *call) *bool { return &c.describe.Unavailable }),
			toggle("reassigning", func(c *call) *bool { return &c.describe.Reassigning }),
		}},
		{method: get, path: "/v1/anomalies", shared: &s.reads, handle: getAnomalies},
		{method: get, path: "/v1/proposal", shared: &s.plans, handle: s.planAndRun, params: freeParams},
		{method: get, path: "/v1/changes/{id}", handle: getChange},

		change("/v1/rebalance", freeParams),
		onBrokers("/v1/add-brokers", func(c *call) *[]int32 { return &c.plan.Add }),
		onBrokers("/v1/remove-brokers", func(c *call) *[]int32 { return &c.plan.RemoveBrokers }),
		onBrokers("/v1/demote-brokers", func(c *call) *[]int32 { return &c.plan.DemoteBrokers }),
		change("/v1/replication-factor", []param{factorParam.needed(), topicsParam.needed(), forceParam}, shapeParams),
		{method: post, path: "/v1/execute", takesPlan: true, handle: s.postPlan, params: slices.Concat(runParams, []param{
			setting("throttle"), setting("max-disk-usage"), toggle("force", func(c *call) *bool { return &c.execute.Force }),
		})},

		{method: post, path: "/v1/cancel", handle: postCancel},
		{method: post, path: "/v1/throttle", handle: postThrottle, params: []param{
			parsed("rate", units.ParseRate, func(c *call) *units.Rate { return &c.rate }).needed(),
		}},
		{method: post, path: "/v1/pause", handle: postPause, params: []param{
			parsed("duration", units.ParseSpan, func(c *call) *time.Duration { return &c.duration }),
		}},
		{method: post, path: "/v1/resume", handle: postResume},

		{method: get, path: "/metrics", handle: s.getMetrics},
		{method: get, path: "/healthz", public: true, handle: getHealth},
		{method: get, path: "/openapi.yaml", public: true, handle: getOpenAPI},
	}
}
