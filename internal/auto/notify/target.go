package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kbal/kbal/internal/hook"
)

// errRejected marks an answer that sending the same event again cannot change.
var errRejected = errors.New("the event is dropped")

// Target is one receiver of events.
type Target struct {
	// name is fit to print, and key tells targets apart in the outbox. Neither gives away a URL.
	name, key string
	send      func(ctx context.Context, e Event, timeout time.Duration) error
}

// Webhook posts each event as JSON.
func Webhook(address string) Target { return post("webhook", address, encode[Event]) }

// Slack posts each event in the form of Slack's incoming webhooks.
func Slack(address string) Target { return post("Slack webhook", address, slackMessage) }

// Command runs a command for each event, which it gets as one line of JSON on stdin.
func Command(command hook.Command) Target {
	return Target{name: "a command", key: digest(strings.Join(command, "\x00")), send: func(ctx context.Context, e Event, timeout time.Duration) error {
		body, err := encode(e)
		if err == nil {
			_, err = command.Run(ctx, bytes.NewReader(body), timeout)
		}
		return err
	}}
}

// CheckURL refuses what cannot be a webhook's address, without repeating it.
func CheckURL(address string) error {
	if u, err := url.Parse(address); err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return errors.New("it is not an http:// or https:// URL")
	}
	return nil
}

func encode[T any](value T) ([]byte, error) {
	body, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	return append(body, '\n'), err
}

// slackMessage turns off Slack's markup, so that no name can become a mention or a link.
func slackMessage(e Event) ([]byte, error) {
	text := fmt.Sprintf("kbal on %s: %s", e.Cluster, e.Text)
	if e.Stage == Started && e.Anomaly.Hint != "" {
		text += "\nhint: " + e.Anomaly.Hint
	}
	return encode(struct {
		Text   string `json:"text"`
		Markup bool   `json:"mrkdwn"`
	}{Text: strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)})
}

// client follows no redirect, which would turn the POST into a GET that seems to succeed.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func post(kind, address string, body func(Event) ([]byte, error)) Target {
	name := "the " + kind
	if u, err := url.Parse(address); err == nil {
		name += " at " + u.Host
	}
	return Target{name: name, key: digest(kind + address), send: func(ctx context.Context, e Event, timeout time.Duration) error {
		payload, err := body(e)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
		defer cancel()
		err = postJSON(ctx, address, payload)
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			return withURL.Err
		}
		return err
	}}
}

func postJSON(ctx context.Context, address string, payload []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "kbal")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	// The body and the reason phrase may repeat the URL, so only the code is told.
	switch code := response.StatusCode; {
	case code < http.StatusMultipleChoices:
		return nil
	case code == http.StatusBadRequest, code == http.StatusRequestEntityTooLarge, code == http.StatusUnprocessableEntity:
		return fmt.Errorf("it answered %d %s, so %w", code, http.StatusText(code), errRejected)
	default:
		return fmt.Errorf("it answered %d %s", code, http.StatusText(code))
	}
}
