package api

import (
	"net/http"
	"testing"
)

func TestRoutesAskAndClaimAndRunNoCommand(t *testing.T) {
	f := newFixture(t, nil)
	f.model.DeleteTopic("orders")
	f.model.CreateTopic("pairs", 0, []int32{1, 2}, []int32{2, 3})
	f.want(http.StatusOK, "GET /v1/check?without=1", "", `"safe": true`)
	f.want(http.StatusOK, "GET /v1/check?without=1,2", "", `"safe": false`, `"would-go-offline"`, `"partitions": 1`)
	for _, bad := range []string{
		"GET /v1/check", "GET /v1/check?without=9", "GET /v1/check?without-rack=x", "POST /v1/maintenance/start",
		"POST /v1/maintenance/start?brokers=1&for=0", "POST /v1/maintenance/start?brokers=1&exec=true",
		"POST /v1/maintenance/end?brokers=9",
	} {
		f.want(http.StatusBadRequest, bad, "")
	}
	f.want(http.StatusNotFound, "POST /v1/roll?exec=true", "")
	if writes := f.model.Record().Writes(); writes > 0 {
		t.Errorf("%d writes reached the cluster", writes)
	}

	f.want(http.StatusOK, "POST /v1/maintenance/start?brokers=1&for=1h", "", `"leader_changes": 1`)
	f.want(http.StatusConflict, "POST /v1/maintenance/start?brokers=2", "", "not safe", "maintenance of broker 1")
	f.want(http.StatusOK, "GET /v1/state", "", `"broker": 1`, `"expired": false`)
	f.model.StopBroker(1)
	f.want(http.StatusServiceUnavailable, "POST /v1/maintenance/end?brokers=1", "", "broker 1 is down")
	f.want(http.StatusOK, "POST /v1/maintenance/end?brokers=1&force=true", "", `"reorders": 1`)
	f.want(http.StatusOK, "GET /v1/state", "", `"maintenance": []`)
}
