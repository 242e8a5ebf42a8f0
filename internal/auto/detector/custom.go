package detector

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kbal/kbal/internal/text/jsondoc"
	"github.com/kbal/kbal/internal/text/words"
)

const (
	maxKindBytes = 100
	maxTextBytes = 300
)

type customAnomaly struct {
	Kind     Kind     `json:"kind"`
	Subject  string   `json:"subject"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Hint     string   `json:"hint"`
	Topic    string   `json:"topic"`
	Broker   *int32   `json:"broker"`
}

// CustomSource returns the Source of a custom detector's anomalies. Its prefix keeps it apart from built-in sources.
func CustomSource(name string) string { return "custom:" + name }

// ParseCustom reads the output of the named custom detector: nothing, or JSON objects, alone or in lists. Each kind is
// prefixed with the name, so that it cannot be taken for a built-in kind and start a repair.
func ParseCustom(name string, output []byte) ([]Anomaly, error) {
	var found []Anomaly
	output = []byte(words.Valid(string(output)))
	decoder := jsontext.NewDecoder(bytes.NewReader(output), jsontext.AllowDuplicateNames(true))
	for len(bytes.TrimSpace(output[decoder.InputOffset():])) > 0 {
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, fmt.Errorf("its output is not JSON: %w", err)
		}
		list := make([]customAnomaly, 1)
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

func (r customAnomaly) anomaly(name string) (Anomaly, error) {
	a := Anomaly{
		Kind: Kind(name), Source: CustomSource(name), Severity: cmp.Or(r.Severity, Warning),
		Subject: cmp.Or(r.Subject, r.Topic), Topic: clip(r.Topic, maxTextBytes),
		Message: clip(r.Message, maxTextBytes), Hint: clip(r.Hint, maxTextBytes),
	}
	if r.Kind != "" {
		a.Kind += Kind(":" + clip(string(r.Kind), maxKindBytes))
	}
	if r.Broker != nil {
		a.Brokers, a.Subject = []int32{*r.Broker}, cmp.Or(a.Subject, subjectOf(*r.Broker))
	}
	if a.Subject == "" && r.Kind == "" {
		a.Subject = r.Message
	}
	a.Subject = clip(a.Subject, maxTextBytes)
	switch {
	case a.Message == "":
		return a, errors.New("has no message")
	case a.Severity != Warning && a.Severity != Critical:
		return a, fmt.Errorf("has the severity %q, which is neither %q nor %q", a.Severity, Warning, Critical)
	}
	return a, nil
}

// Failure returns the anomaly that reports a detector that could not run.
func Failure(name string, cause error) Anomaly {
	message := clip(words.Valid(fmt.Sprintf("detector %q failed: %v", name, cause)), maxTextBytes)
	return Anomaly{Kind: DetectorFailed, Subject: name, Severity: Warning, Message: message}
}

func clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
}
