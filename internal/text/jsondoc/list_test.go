package jsondoc_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kbal/kbal/internal/text/jsondoc"
)

type item struct {
	N int32 `json:"n"`
}

func decodeItems(text string) ([]item, error) {
	var doc struct {
		Items jsondoc.List `json:"items"`
	}
	if err := jsondoc.Decode([]byte(text), &doc); err != nil {
		return nil, err
	}
	return jsondoc.DecodeItems([]byte(text), doc.Items, item{N: -1})
}

func TestItemsKeepTheirOrderAndStartBlank(t *testing.T) {
	items, err := decodeItems(`{"items":[{"n":9}], "items": [ {"n":1} ,{}, {"n":3},{"n":4},{"n":5} ]}`)
	if got := fmt.Sprint(items); err != nil || got != "[{1} {-1} {3} {4} {5}]" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestTheFirstBadItemIsPlacedInTheDocument(t *testing.T) {
	for text, want := range map[string]string{
		"{\"items\":[{},\n {\"n\":\"1\"},{},{\"n\":true}]}": "line 2, column 7: items/1/n must be a whole number",
		`{"items":[{},{},{},7]}`:                            "line 1, column 20: items/3 must be an object",
		`{"items":{}}`:                                      "items must be a list",
		`{"items":[{"n":}]}`:                                "line 1, column 16: broken JSON",
	} {
		if _, err := decodeItems(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
