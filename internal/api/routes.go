package api

import (
	"context"
	"net/http"

	"github.com/kbal/kbal/internal/option"
)

// route is one method on one path. openapi.yaml describes the same routes.
type route struct {
	method, path string
	// params is nil for a route that takes no parameters, and required names those that must be given.
	params   func(*call) []option.Option
	required []string
	// public routes need no token.
	public bool
	// takesPlan says that the body is a plan. Every other route takes no body.
	takesPlan bool
	// shared, if not nil, limits how many of the route's requests run at once, and lets equal ones share an answer.
	shared *sharedWork
	handle func(context.Context, *call) (answer, error)
}

func routes(s *Server) []route {
	const get, post = http.MethodGet, http.MethodPost
	change := func(path string, params func(*call) []option.Option, required ...string) route {
		return route{method: post, path: path, params: params, required: required, shared: &s.plans, handle: planAndRun}
	}
	onBrokers := func(path string, into func(*call) *[]int32) route {
		return change(path, func(c *call) []option.Option { return brokerParams(c, into(c)) }, "brokers")
	}
	return []route{
		{method: get, path: "/v1/state", shared: &s.reads, handle: getState},
		{method: get, path: "/v1/load", shared: &s.reads, handle: getLoad},
		{method: get, path: "/v1/partitions", shared: &s.reads, handle: getPartitions, params: describeParams},
		{method: get, path: "/v1/anomalies", shared: &s.reads, handle: getAnomalies},
		{method: get, path: "/v1/proposal", shared: &s.plans, handle: planAndRun, params: proposalParams},
		{method: get, path: "/v1/changes/{id}", handle: getChange},

		change("/v1/rebalance", rebalanceParams),
		onBrokers("/v1/add-brokers", func(c *call) *[]int32 { return &c.plan.Add }),
		onBrokers("/v1/remove-brokers", func(c *call) *[]int32 { return &c.plan.RemoveBrokers }),
		onBrokers("/v1/demote-brokers", func(c *call) *[]int32 { return &c.plan.DemoteBrokers }),
		change("/v1/replication-factor", factorParams, "replication-factor", "topics"),
		{method: post, path: "/v1/execute", takesPlan: true, handle: postPlan, params: executeParams},

		{method: post, path: "/v1/cancel", handle: postCancel},
		{method: post, path: "/v1/throttle", handle: postThrottle, params: throttleParams, required: []string{"rate"}},
		{method: post, path: "/v1/pause", handle: postPause, params: pauseParams},
		{method: post, path: "/v1/resume", handle: postResume},

		{method: get, path: "/metrics", handle: getMetrics},
		{method: get, path: "/healthz", public: true, handle: getHealth},
		{method: get, path: "/openapi.yaml", public: true, handle: getOpenAPI},
	}
}
