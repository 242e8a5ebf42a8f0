package auth

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/secret"
)

const (
	jksMagic   = "\xfe\xed\xfe\xed"
	jceksMagic = "\xce\xce\xce\xce"
)

var (
	errDamaged       = errors.New("it is damaged")
	errNoCertificate = errors.New("it holds no certificate")
	errStorePassword = fault.Refuse("the store's password is wrong or missing").
				WithHint("it is ssl.truststore.password or ssl.keystore.password; " +
			"among kbal's own keys, tls.ca-password or tls.keystore-password")
	errKeyPassword = fault.Refuse("the key's password is wrong or missing").
			WithHint("it is ssl.key.password; among kbal's own keys, tls.key-password")
)

// store is what a PEM, PKCS12 or JKS file holds.
type store struct {
	certificates []*x509.Certificate
	keys         []crypto.Signer
}

type passwords struct {
	store, key secret.Text
	// certificatesOnly skips the private keys, so that their password is not needed.
	certificatesOnly bool
}

// openStore finds the format from the content and ignores the declared type, as Java does.
func openStore(content []byte, given passwords) (store, error) {
	return recovering(func() (store, error) {
		switch {
		case bytes.HasPrefix(content, []byte(jksMagic)):
			return openJKS(content, given)
		case bytes.HasPrefix(content, []byte(jceksMagic)):
			return store{}, fault.Refuse("it is a JCEKS store").
				WithHint("convert it with keytool -importkeystore -deststoretype PKCS12")
		case bytes.Contains(content, []byte(pemStart)):
			return openPEM(content, given)
		default:
			return openPKCS12(content, cmp.Or(given.store, given.key).Reveal())
		}
	})
}

func openJKS(content []byte, given passwords) (opened store, err error) {
	jks := keystore.New(keystore.WithOrderedAliases())
	// The password of a JKS only protects its integrity, and Java opens a truststore without one.
	if err := jks.Load(bytes.NewReader(content), []byte(given.store)); err != nil {
		if !isDigestMismatch(err) {
			return opened, errDamaged
		}
		if given.store != "" {
			return opened, errStorePassword
		}
	}
	for _, alias := range jks.Aliases() {
		chain, _ := jks.GetPrivateKeyEntryCertificateChain(alias)
		if trusted, err := jks.GetTrustedCertificateEntry(alias); err == nil {
			chain = append(chain, trusted.Certificate)
		}
		for _, certificate := range chain {
			// Go rejects some old certificates. The other authorities of the store are still usable.
			_ = opened.addCertificate(certificate.Content)
		}
		if jks.IsPrivateKeyEntry(alias) && !given.certificatesOnly {
			entry, err := jks.GetPrivateKeyEntry(alias, []byte(cmp.Or(given.key, given.store)))
			if err != nil {
				return opened, errKeyPassword
			}
			if err := opened.addKey(entry.PrivateKey); err != nil {
				return opened, err
			}
		}
	}
	return opened, nil
}

// isDigestMismatch reports a wrong or missing JKS password. The library has no type or sentinel for that error.
func isDigestMismatch(err error) bool { return strings.Contains(err.Error(), "invalid digest") }

// openPKCS12 tries the library's three readers, each of which takes one shape of store.
func openPKCS12(content []byte, password string) (opened store, err error) {
	if opened.certificates, err = pkcs12.DecodeTrustStore(content, password); err == nil {
		return opened, nil
	}
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return store{}, errStorePassword
	}
	if key, leaf, chain, err := pkcs12.DecodeChain(content, password); err == nil {
		if signer, ok := key.(crypto.Signer); ok {
			return store{append([]*x509.Certificate{leaf}, chain...), []crypto.Signer{signer}}, nil
		}
	}
	blocks, err := pkcs12.ToPEM(content, password) //nolint:staticcheck // It alone opens a store of several keys.
	if err != nil {
		return store{}, fault.Refuse("it is not PEM, JKS, or PKCS12 as keytool writes it").
			WithHint("a PEM file starts with %s; a PKCS12 truststore is made with keytool -importcert", pemStart)
	}
	for _, block := range blocks {
		err = cmp.Or(err, opened.addBlock(block, passwords{}))
	}
	return opened, err
}

func (s *store) addCertificate(der []byte) error {
	certificate, err := x509.ParseCertificate(der)
	if err == nil {
		s.certificates = append(s.certificates, certificate)
	}
	return err
}

// addKey takes a key in any of the three encodings, which PEM labels do not always tell apart.
func (s *store) addKey(der []byte) error {
	key, err := x509.ParsePKCS8PrivateKey(der)
	if err != nil {
		key, err = x509.ParsePKCS1PrivateKey(der)
	}
	if err != nil {
		key, err = x509.ParseECPrivateKey(der)
	}
	signer, ok := key.(crypto.Signer)
	if err != nil || !ok {
		return errors.New("its private key is not an RSA, ECDSA or Ed25519 key")
	}
	s.keys = append(s.keys, signer)
	return nil
}

// identities pairs each key with its certificate, followed by that certificate's issuers.
func (s store) identities() []tls.Certificate {
	var identities []tls.Certificate
	for _, key := range s.keys {
		public, _ := key.Public().(interface{ Equal(crypto.PublicKey) bool })
		identity, rest := tls.Certificate{PrivateKey: key}, slices.Clone(s.certificates)
		i := slices.IndexFunc(rest, func(c *x509.Certificate) bool { return public.Equal(c.PublicKey) })
		for i >= 0 {
			link := rest[i]
			identity.Certificate = append(identity.Certificate, link.Raw)
			rest = slices.DeleteFunc(rest, link.Equal)
			i = slices.IndexFunc(rest, func(c *x509.Certificate) bool { return link.CheckSignatureFrom(c) == nil })
		}
		if len(identity.Certificate) > 0 {
			identities = append(identities, identity)
		}
	}
	return identities
}
