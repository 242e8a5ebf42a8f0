package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/kafka/auth"
	"github.com/kbal/kbal/internal/text/words"
)

const (
	hintAddress    = "check --bootstrap-server, and that Kafka is up and within reach of this host"
	hintAdvertised = "run kbal where the brokers' advertised.listeners can be reached, or bootstrap from a listener that advertises addresses within reach"
	hintSettings   = "pass the file that Kafka's own tools use with --command-config, or "
)

// explainProbes words the failure of every bootstrap address. An answer, such as a refused login, tells more than silence.
func (o Options) explainProbes(probes []probe) error {
	for _, p := range probes {
		if cause, hint := o.diagnose(p.err); hint != hintAddress {
			return fault.Fail("cannot connect to %s: %s", p.address, cause).WithHint("%s", hint)
		}
	}
	var causes []string
	addresses := map[string][]string{}
	for _, p := range probes {
		cause, _ := o.diagnose(p.err)
		if addresses[cause] = append(addresses[cause], p.address); !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	for i, cause := range causes {
		causes[i] = strings.Join(addresses[cause], ",") + ": " + cause
	}
	return fault.Fail("cannot reach %s", strings.Join(causes, "; ")).WithHint(hintAddress)
}

// diagnose returns the cause of a failure to connect in plain words, and the way out.
func (o Options) diagnose(err error) (cause, hint string) {
	if login, ok := errors.AsType[*auth.LoginError](err); ok {
		return login.Cause, login.Hint
	}
	for _, explain := range []func(error) (string, string){o.diagnoseTLS, o.diagnoseLogin, o.diagnoseProtocol} {
		if cause, hint = explain(err); cause != "" {
			return words.Printable(cause), hint
		}
	}
	if cause = networkCause(err); cause == "" {
		cause = words.Printable(err.Error())
	}
	return cause, hintAddress
}

func (o Options) diagnoseTLS(err error) (cause, hint string) {
	if unknown, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Sprintf("its certificate is signed by an unknown authority (%s)", unknown.Cert.Issuer),
			"name that authority's certificate in ssl.truststore.location of --command-config, or in tls.ca"
	}
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Sprintf("wrong host name: its certificate is for %s, not for %s", words.List(auth.HostsOf(wrong.Certificate)), wrong.Host),
			"connect by a name in the certificate, or skip only this check with an empty ssl.endpoint.identification.algorithm or tls.verify: chain"
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		return "its certificate is not valid: " + strings.TrimPrefix(invalid.Error(), "x509: "), "renew the broker's certificate, or check this host's clock"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "TLS was sent to a port that does not speak it", "use the port of the TLS listener, or set security.protocol to PLAINTEXT or SASL_PLAINTEXT"
	}
	alert, ok := errors.AsType[*net.OpError](err)
	switch {
	case !ok || alert.Op != "remote error":
		return "", ""
	case !o.Access.TLS.HasIdentity():
		return fmt.Sprintf("the broker ended the handshake (%v), as it does when it wants a client certificate", alert.Err),
			"name yours in ssl.keystore.location of --command-config, or in tls.cert and tls.key"
	default:
		return fmt.Sprintf("the broker does not accept the client certificate (%v)", alert.Err),
			"use one that has not expired, from an authority in the broker's truststore"
	}
}

func (o Options) diagnoseLogin(err error) (cause, hint string) {
	login := o.Access.Login
	switch {
	case login == nil:
		return "", ""
	case errors.Is(err, kerr.IllegalSaslState):
		return "this listener takes no SASL login", "use the port of the SASL listener, or set security.protocol to PLAINTEXT or SSL"
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "this listener does not offer SASL mechanism " + login.Mechanism, "set sasl.mechanism to one of the broker's sasl.enabled.mechanisms"
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return login.Refusal()
	default:
		return "", ""
	}
}

// diagnoseProtocol tells from how a broker hangs up what it expected. franz-go gives some of that as text only.
func (o Options) diagnoseProtocol(err error) (cause, hint string) {
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	hungUp = hungUp || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	text := err.Error()
	switch {
	case strings.Contains(text, "speaking to a tls endpoint"):
		return "plaintext was sent to a TLS port", hintSettings + "set security-protocol to SSL or SASL_SSL"
	case strings.Contains(text, "response size"):
		return "what answers there is not Kafka", hintAddress
	case errors.Is(err, errNoBrokers):
		return "it lists no brokers, as one does that is still starting", hintAddress
	case !hungUp:
		return "", ""
	case o.Access.TLS != nil && errors.As(err, new(dialError)):
		return "the broker hung up on the TLS handshake, as a plaintext port does",
			"use the port of the TLS listener, or set security.protocol to PLAINTEXT or SASL_PLAINTEXT"
	case o.Access.Login == nil && strings.Contains(text, "SASL"):
		return "the broker hung up, as it does when it wants a SASL login", hintSettings + "set sasl.mechanism, sasl.username and sasl.password"
	default:
		return "the broker hung up", "check that security.protocol fits this listener, and that the port is a broker's"
	}
}

// dialError marks a failure before any Kafka request was sent.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

// networkCause words an error that kept any byte from arriving. For another it returns "".
func networkCause(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		if lookup.IsNotFound {
			return "no such host"
		}
		return "the host's name cannot be looked up: " + lookup.Err
	}
	if timedOut(err) {
		return "no answer in time"
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok && strings.HasPrefix(call.Syscall, "connect") {
		return call.Err.Error()
	}
	return ""
}

func timedOut(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return (ok && network.Timeout()) || errors.Is(err, context.Canceled) || errors.Is(err, kgo.ErrClientClosed)
}
