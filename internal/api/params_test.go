package api

import (
	"net/url"
	"slices"
	"testing"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/ops"
)

func TestSharedNamesReachTheRightField(t *testing.T) {
	bound := map[string]func(*call) bool{
		"/v1/rebalance?force=true":  func(c *call) bool { return c.plan.Force && !c.execute.Force },
		"/v1/execute?force=true":    func(c *call) bool { return c.execute.Force && !c.plan.Force },
		"/v1/rebalance?brokers=4":   func(c *call) bool { return len(c.plan.Brokers) == 1 },
		"/v1/add-brokers?brokers=4": func(c *call) bool { return len(c.plan.Add) == 1 && c.plan.Brokers == nil },
		"/v1/remove-brokers?brokers=3&brokers=4": func(c *call) bool {
			return len(c.plan.RemoveBrokers) == 2 && c.plan.Brokers == nil
		},
	}
	all := routes(new(Server))
	for request, isRight := range bound {
		address, err := url.Parse(request)
		if err != nil {
			t.Fatal(err)
		}
		at := slices.IndexFunc(all, func(rt route) bool { return rt.path == address.Path })
		c := &call{session: &ops.Session{Settings: config.Defaults()}}
		if err := c.readQuery(address.Query(), all[at]); err != nil || !isRight(c) {
			t.Errorf("%s gives %+v, %+v and %v", request, c.plan, c.execute, err)
		}
	}
}
