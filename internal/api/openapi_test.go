package api

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/kbal/kbal/internal/executor/journal"
	"github.com/kbal/kbal/internal/ops"
	"github.com/kbal/kbal/internal/restart"
	"github.com/kbal/kbal/pkg/reassignment"
)

type describedParam struct {
	Ref      string `yaml:"$ref"`
	Name, In string
	Required bool
}

type description struct {
	Paths map[string]map[string]struct {
		Parameters  []describedParam
		RequestBody *struct{} `yaml:"requestBody"`
		Security    *[]struct{}
	}
	Components struct {
		Parameters map[string]describedParam
		Schemas    map[string]struct{ Properties map[string]struct{} }
	}
}

func servedDescription(f *fixture) (d description) {
	if err := yaml.Unmarshal([]byte(f.want(http.StatusOK, "GET /openapi.yaml", "").body), &d); err != nil {
		f.Fatal(err)
	}
	return d
}

func TestDescriptionMatchesTheRoutes(t *testing.T) {
	f := newFixture(t, nil)
	served, described := map[string][]string{}, map[string][]string{}
	outline := func(public, body bool, params []string) []string {
		slices.Sort(params)
		return append(params, fmt.Sprint("public ", public), fmt.Sprint("body ", body))
	}
	for _, rt := range routes(f.server) {
		var params []string
		if rt.params != nil {
			for _, p := range rt.params(new(call)) {
				params = append(params, fmt.Sprint(p.Name, " ", slices.Contains(rt.required, p.Name)))
			}
		}
		served[rt.method+" "+rt.path] = outline(rt.public, rt.takesPlan, params)
	}
	d := servedDescription(f)
	for route, methods := range d.Paths {
		for method, operation := range methods {
			var params []string
			for _, p := range operation.Parameters {
				if p.Ref != "" {
					p = d.Components.Parameters[path.Base(p.Ref)]
				}
				if p.In != "path" {
					params = append(params, fmt.Sprint(p.Name, " ", p.Required))
				}
			}
			public, body := operation.Security != nil, operation.RequestBody != nil
			described[strings.ToUpper(method)+" "+route] = outline(public, body, params)
		}
	}
	if diff := cmp.Diff(served, described); diff != "" {
		t.Errorf("-served +described:\n%s", diff)
	}
}

func TestDescriptionMatchesTheAnswers(t *testing.T) {
	schemas := servedDescription(newFixture(t, nil)).Components.Schemas
	plan := append(keysOf(reflect.TypeFor[reassignment.Plan]()), "version")
	for name, keys := range map[string][]string{
		"Problem":    keysOf(reflect.TypeFor[problem]()),
		"Plan":       plan,
		"Target":     keysOf(reflect.TypeFor[reassignment.Target]()),
		"Outcome":    append(keysOf(reflect.TypeFor[outcome]()), plan...),
		"Summary":    keysOf(reflect.TypeFor[ops.Proposal]()),
		"Change":     keysOf(reflect.TypeFor[journal.Change]()),
		"Progress":   keysOf(reflect.TypeFor[journal.Progress]()),
		"State":      keysOf(reflect.TypeFor[ops.Status]()),
		"Load":       keysOf(reflect.TypeFor[ops.BrokerReport]()),
		"Partitions": keysOf(reflect.TypeFor[ops.Description]()),
		"Anomalies":  keysOf(reflect.TypeFor[ops.CheckResult]()),
		"Answer":     keysOf(reflect.TypeFor[restart.Answer]()),

		"MaintenanceStarted": keysOf(reflect.TypeFor[restart.Started]()),
		"MaintenanceEnded":   keysOf(reflect.TypeFor[restart.Ended]()),
	} {
		slices.Sort(keys)
		if diff := cmp.Diff(keys, slices.Sorted(maps.Keys(schemas[name].Properties))); diff != "" {
			t.Errorf("%s: -served +described:\n%s", name, diff)
		}
	}
}

func keysOf(t reflect.Type) (keys []string) {
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			keys = append(keys, key)
		}
	}
	return keys
}
