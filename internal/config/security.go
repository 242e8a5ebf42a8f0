package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kbal/kbal/internal/secret"
)

// Security holds the settings for TLS and SASL. Each overrides its counterpart in the CommandConfig file.
type Security struct {
	// CommandConfig names a client.properties file, as Kafka's own tools or kcat read it.
	CommandConfig string `key:"command-config"`
	Protocol      string `key:"security-protocol"`
	TLS           TLS    `key:"tls"`
	SASL          SASL   `key:"sasl"`
}

// TLS names the authorities to trust and the client's own certificate. A store's format is found from its content.
type TLS struct {
	CA                   string      `key:"ca"`
	CAPEM                secret.Text `key:"ca-pem"`
	CAPassword           secret.Text `key:"ca-password"`
	CAPasswordFile       string      `key:"ca-password-file"`
	Cert                 string      `key:"cert"`
	CertPEM              secret.Text `key:"cert-pem"`
	Key                  string      `key:"key"`
	KeyPEM               secret.Text `key:"key-pem"`
	KeyPassword          secret.Text `key:"key-password"`
	KeyPasswordFile      string      `key:"key-password-file"`
	Keystore             string      `key:"keystore"`
	KeystorePassword     secret.Text `key:"keystore-password"`
	KeystorePasswordFile string      `key:"keystore-password-file"`
	// Verify is "full", "chain" to skip the host name, or "none".
	Verify string `key:"verify"`
}

// SASL says how to log in. Each mechanism reads only its own keys.
type SASL struct {
	Mechanism    string      `key:"mechanism"`
	Username     string      `key:"username"`
	Password     secret.Text `key:"password"`
	PasswordFile string      `key:"password-file"`
	JAASFile     string      `key:"jaas-file"`

	TokenURL         secret.Text `key:"token-url"`
	ClientID         string      `key:"client-id"`
	ClientSecret     secret.Text `key:"client-secret"`
	ClientSecretFile string      `key:"client-secret-file"`
	Scope            string      `key:"scope"`

	Principal   string `key:"principal"`
	Keytab      string `key:"keytab"`
	ServiceName string `key:"service-name"`
	Krb5Config  string `key:"krb5-config"`

	AWSProfile string `key:"aws-profile"`
	AWSRoleARN string `key:"aws-role-arn"`
}

// Validate checks verify, and refuses PEM text in place of a file name, since file names are printed unmasked.
func (t *TLS) Validate() error {
	if !slices.Contains([]string{"", "full", "chain", "none"}, t.Verify) {
		return fmt.Errorf("tls.verify is full, chain or none, not %q", t.Verify)
	}
	if strings.Contains(t.CA+t.Cert+t.Key+t.Keystore, "-----BEGIN") {
		return errors.New("tls.ca, tls.cert, tls.key and tls.keystore name files: " +
			"PEM text goes in tls.ca-pem, tls.cert-pem and tls.key-pem")
	}
	return nil
}
