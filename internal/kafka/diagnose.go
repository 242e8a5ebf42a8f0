package kafka

import (
	"cmp"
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
	"github.com/kbal/kbal/internal/lists"
	"github.com/kbal/kbal/internal/text/words"
)

const (
	hintAddress    = "check --bootstrap-server, and that Kafka is up and within reach of this host"
	hintAdvertised = "run kbal where the brokers' advertised.listeners can be reached, " +
		"or bootstrap from a listener that advertises addresses within reach"
	hintSettings = "pass the file that Kafka's own tools use with --command-config, or "
	hintNoTLS    = "use the port of the TLS listener, or set security.protocol to PLAINTEXT or SASL_PLAINTEXT"
)

// diagnosis is the cause of a failure to connect in plain words, and what to do about it.
type diagnosis struct{ cause, hint string }

// explainProbes returns the error for bootstrap addresses that have all failed. If one of them points to a wrong
// setting, such as a refused login, it alone is reported.
func explainProbes(access auth.Profile, probes []probe) error {
	var causes []string
	addresses := map[string][]string{}
	for _, p := range probes {
		if d := diagnose(access, p.err); d != nil {
			return fault.Fail("cannot connect to %s: %s", p.address, words.Printable(d.cause)).WithHint("%s", d.hint)
		}
		cause := unreachableCause(p.err)
		if addresses[cause] = append(addresses[cause], p.address); !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	for i, cause := range causes {
		causes[i] = strings.Join(addresses[cause], ",") + ": " + cause
	}
	return fault.Fail("cannot reach %s", strings.Join(causes, "; ")).WithHint(hintAddress)
}

// diagnose explains an error that points to the security settings. It returns nil for any other.
func diagnose(access auth.Profile, err error) *diagnosis {
	if login, ok := errors.AsType[*auth.LoginError](err); ok {
		return &diagnosis{login.Cause, login.Hint}
	}
	return cmp.Or(diagnoseTLS(access.TLS, err), diagnoseLogin(access.Login, err), diagnoseProtocol(access, err))
}

func diagnoseTLS(secured *auth.TLS, err error) *diagnosis {
	if unknown, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return &diagnosis{fmt.Sprintf("its certificate is signed by an unknown authority (%s)", unknown.Cert.Issuer),
			"name that authority's certificate in ssl.truststore.location of --command-config, or in tls.ca"}
	}
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		hosts := hostsOf(wrong.Certificate)
		return &diagnosis{fmt.Sprintf("wrong host name: its certificate is for %s, not for %s", hosts, wrong.Host),
			"connect by a name in the certificate, " +
				"or skip only this check with an empty ssl.endpoint.identification.algorithm or tls.verify: chain"}
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		return &diagnosis{"its certificate is not valid: " + strings.TrimPrefix(invalid.Error(), "x509: "),
			"renew the broker's certificate, or check this host's clock"}
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return &diagnosis{"TLS was sent to a port that does not speak it", hintNoTLS}
	}
	// crypto/tls reports the peer's alert under this Op, and does not export the alert's type.
	switch alert, ok := errors.AsType[*net.OpError](err); {
	case !ok || alert.Op != "remote error":
		return nil
	case !secured.HasIdentity():
		return &diagnosis{
			fmt.Sprintf("the broker ended the handshake (%v), as it does when it wants a client certificate", alert.Err),
			"name yours in ssl.keystore.location of --command-config, or in tls.cert and tls.key"}
	default:
		return &diagnosis{fmt.Sprintf("the broker does not accept the client certificate (%v)", alert.Err),
			"use one that has not expired, from an authority in the broker's truststore"}
	}
}

func hostsOf(certificate *x509.Certificate) string {
	hosts := slices.Concat(certificate.DNSNames, lists.Map(certificate.IPAddresses, net.IP.String))
	if len(hosts) == 0 {
		hosts = []string{certificate.Subject.String()}
	}
	return words.List(hosts)
}

func diagnoseLogin(login *auth.Login, err error) *diagnosis {
	switch {
	case login == nil:
	case errors.Is(err, kerr.IllegalSaslState):
		return &diagnosis{"this listener takes no SASL login",
			"use the port of the SASL listener, or set security.protocol to PLAINTEXT or SSL"}
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return &diagnosis{"this listener does not offer SASL mechanism " + login.Mechanism,
			"set sasl.mechanism to one of the broker's sasl.enabled.mechanisms"}
	case !errors.Is(err, kerr.SaslAuthenticationFailed):
	case login.Mechanism == auth.OAuthBearer:
		return &diagnosis{"the broker refuses the OAuth token",
			"check that its issuer, audience and scope are those that the broker expects"}
	case login.Mechanism == auth.GSSAPI:
		return &diagnosis{"the broker refuses the Kerberos ticket",
			"check the service name, and that this host's clock agrees with the broker's"}
	case login.Mechanism == auth.MSKIAM:
		return &diagnosis{"the broker refuses the AWS identity",
			"allow it kafka-cluster:Connect on this cluster, and check the region"}
	default:
		return &diagnosis{fmt.Sprintf("wrong user name or password for %q (%s)", login.Username, login.Mechanism),
			"check both, and that the user has credentials for this mechanism"}
	}
	return nil
}

// diagnoseProtocol infers the listener's protocol from how the broker answered or closed the connection.
func diagnoseProtocol(access auth.Profile, err error) *diagnosis {
	switch symptom := symptomOf(err); {
	case symptom == answeredWithTLS:
		return &diagnosis{"plaintext was sent to a TLS port", hintSettings + "set security-protocol to SSL or SASL_SSL"}
	case symptom != closed && symptom != closedAfterRequest:
		return nil
	case access.TLS != nil && errors.As(err, new(dialError)):
		return &diagnosis{"the broker hung up on the TLS handshake, as a plaintext port does", hintNoTLS}
	case access.Login == nil && symptom == closedAfterRequest:
		return &diagnosis{"the broker hung up, as it does when it wants a SASL login",
			hintSettings + "set sasl.mechanism, sasl.username and sasl.password"}
	}
	return &diagnosis{"the broker hung up",
		"check that security.protocol fits this listener, and that the port is a broker's"}
}

// symptom is how the other end of a connection reacted to the first requests.
type symptom int

const (
	noSymptom symptom = iota
	answeredWithTLS
	answeredWithOtherProtocol
	// closedAfterRequest means that the broker told its versions, and closed the connection at the next request.
	closedAfterRequest
	closed
)

// symptomOf is the only place that reads franz-go's messages. It has to: franz-go reports a response that is not
// Kafka's with an untyped error, and keeps the kind of an ErrFirstReadEOF in an unexported field.
func symptomOf(err error) symptom {
	_, firstRead := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch text := err.Error(); {
	case strings.Contains(text, "speaking to a tls endpoint"):
		return answeredWithTLS
	case strings.Contains(text, "response size"):
		return answeredWithOtherProtocol
	case firstRead && strings.Contains(text, "SASL"):
		return closedAfterRequest
	case firstRead, errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return closed
	}
	return noSymptom
}

// dialError marks a failure before any Kafka request was sent.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

// unreachableCause describes an error that points to the address, and not to the security settings.
func unreachableCause(err error) string {
	lookup, lookupFailed := errors.AsType[*net.DNSError](err)
	call, callFailed := errors.AsType[*os.SyscallError](err)
	switch {
	case symptomOf(err) == answeredWithOtherProtocol:
		return "what answers there is not Kafka"
	case errors.Is(err, errNoBrokers):
		return "it lists no brokers, as one does that is still starting"
	case lookupFailed && lookup.IsNotFound:
		return "no such host"
	case lookupFailed:
		return "the host's name cannot be looked up: " + lookup.Err
	case timedOut(err):
		return "no answer in time"
	case callFailed && errors.As(err, new(dialError)):
		return call.Err.Error()
	}
	return words.Printable(err.Error())
}

func timedOut(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return (ok && network.Timeout()) || errors.Is(err, context.Canceled) || errors.Is(err, kgo.ErrClientClosed)
}
