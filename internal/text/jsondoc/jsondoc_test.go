package jsondoc_test

import (
	"bufio"
	"strings"
	"testing"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/jsondoc"
)

type document struct {
	Name  string  `json:"name,omitzero"`
	IDs   []int32 `json:"ids,omitzero"`
	Share float64 `json:"share,omitzero"`
	On    bool    `json:"on,omitzero"`
}

func TestDecodeFollowsKafkasRules(t *testing.T) {
	var got document
	err := jsondoc.Decode([]byte(`{"name":"first","name":"“last”","NAME":"other","unknown":[1]}`), &got)
	if err != nil || got.Name != "“last”" {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestErrorsGiveThePlaceAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		" \r\n":                      "the input is empty",
		"{\r\n\"ids\": [1,\r\n":      "line 3, column 1: the JSON ends too early",
		`{"name":"é" "on":true}`:     "line 1, column 13: broken JSON",
		`{} {}`:                      "line 1, column 4: broken JSON",
		`{“name”:1}`:                 "line 1, column 2: typographic quote “",
		`{"name”:"a"}`:               "line 1, column 7: typographic quote ”",
		`{"name":"a”}`:               "line 1, column 11: typographic quote ”",
		"{\"name\":\"a”,\n\"on\":1}": "line 1, column 11: typographic quote ”",
		`{"name":"“a”","on":tru}`:    "line 1, column 23: broken JSON",
		`[]`:                         "line 1, column 1: the document must be an object",
		"{\n\"ids\":[1,\"2\"]}":      "line 2, column 10: ids/1 must be a whole number of at most 32 bits",
		`{"ids":1}`:                  "ids must be a list",
		`{"name":1}`:                 "name must be a string",
		`{"share":"1"}`:              "share must be a number",
		`{"on":"yes"}`:               "on must be true or false",
	} {
		err := jsondoc.Decode([]byte(text), new(document))
		if fault.KindOf(err) != fault.Refused || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want a refusal with %q", text, err, want)
		}
	}
}

func TestWriteLines(t *testing.T) {
	for want, items := range map[string][]document{
		"[]": nil,
		"[\n{\"name\":\"a\\nb\"},\n{\"ids\":[1,2]}\n]": {{Name: "a\nb"}, {IDs: []int32{1, 2}}},
	} {
		var got strings.Builder
		w := bufio.NewWriter(&got)
		if err := jsondoc.WriteLines(w, items); err != nil || w.Flush() != nil || got.String() != want {
			t.Errorf("got %q and %v, want %q", &got, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"name":"a","ids":[1],"share":0.5,"on":true}`))
	f.Add([]byte("{\"name”:\n\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := jsondoc.Decode(data, new(document)); err != nil && fault.KindOf(err) != fault.Refused {
			t.Errorf("%v is not a refusal", err)
		}
	})
}
