package detector

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kbal/kbal/internal/text/jsondoc"
)

const (
	longestName = 100
	longestText = 300
)

// reported is an anomaly as a custom detector prints it.
type reported struct {
	Kind     Kind     `json:"kind"`
	Subject  string   `json:"subject"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Hint     string   `json:"hint"`
	Topic    string   `json:"topic"`
	Broker   *int32   `json:"broker"`
}

// CustomSource returns the source of a custom detector's anomalies, which is never that of a built-in one.
func CustomSource(name string) string { return "custom:" + name }

// ParseCustom reads what the custom detector of that name printed: nothing, or
// JSON objects, alone or in lists. Their kinds get the name in front, so that
// none can pass for a built-in one and set off a repair.
func ParseCustom(name string, output []byte) ([]Anomaly, error) {
	var found []Anomaly
	decoder := jsontext.NewDecoder(bytes.NewReader(output), jsontext.AllowDuplicateNames(true))
	for len(bytes.TrimSpace(output[decoder.InputOffset():])) > 0 {
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, fmt.Errorf("its output is not JSON: %w", err)
		}
		list := make([]reported, 1)
		if value.Kind() == '[' {
			err = jsondoc.Decode(value, &list)
		} else {
			err = jsondoc.Decode(value, &list[0])
		}
		if err != nil {
			return nil, fmt.Errorf("its output is not a list of anomalies: %w", err)
		}
		for _, r := range list {
			a, err := r.anomaly(name)
			if err != nil {
				return nil, fmt.Errorf("its anomaly %d %w", len(found)+1, err)
			}
			found = append(found, a)
		}
	}
	return found, nil
}

func (r reported) anomaly(name string) (Anomaly, error) {
	a := Anomaly{
		Kind: Kind(name), Source: CustomSource(name), Severity: cmp.Or(r.Severity, Warning), Topic: clip(r.Topic, longestText),
		Subject: cmp.Or(r.Subject, r.Topic), Message: clip(r.Message, longestText), Hint: clip(r.Hint, longestText),
	}
	if r.Kind != "" {
		a.Kind += Kind(":" + clip(string(r.Kind), longestName))
	}
	if r.Broker != nil {
		a.Brokers, a.Subject = []int32{*r.Broker}, cmp.Or(a.Subject, subjectOf(*r.Broker))
	}
	if a.Subject == "" && r.Kind == "" {
		a.Subject = r.Message
	}
	a.Subject = clip(a.Subject, longestText)
	switch {
	case a.Message == "":
		return a, errors.New("has no message")
	case a.Severity != Warning && a.Severity != Critical:
		return a, fmt.Errorf("has the severity %q, which is neither %q nor %q", a.Severity, Warning, Critical)
	}
	return a, nil
}

// Failure is the anomaly that stands in for the findings of a detector that could not run.
func Failure(name string, cause error) Anomaly {
	return Anomaly{Kind: DetectorFailed, Subject: name, Severity: Warning, Message: clip(fmt.Sprintf("detector %q failed: %v", name, cause), longestText)}
}

func clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
}
