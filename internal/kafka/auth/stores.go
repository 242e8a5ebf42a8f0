package auth

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/cipher"
	"crypto/des"  //nolint:gosec // The key's file chooses the cipher.
	"crypto/sha1" //nolint:gosec // The key's file chooses the hash.
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/unicode"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/secret"
)

const (
	jksMagic   = "\xfe\xed\xfe\xed"
	jceksMagic = "\xce\xce\xce\xce"
	pemStart   = "-----BEGIN"
	// maxRounds bounds the work that a damaged key can ask for.
	maxRounds = 1 << 22
)

var (
	errDamaged       = errors.New("it is damaged")
	errStorePassword = fault.Refuse("the store's password is wrong or missing").
				WithHint("it is ssl.truststore.password or ssl.keystore.password; " +
			"among kbal's own keys, tls.ca-password or tls.keystore-password")
	errKeyPassword = fault.Refuse("the key's password is wrong or missing").
			WithHint("it is ssl.key.password; among kbal's own keys, tls.key-password")

	pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)

	oidPBES2        = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 13}
	oidSHA1With3DES = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 1, 3}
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

// recovering runs a library's parser, which may panic on a damaged file.
func recovering[T any](parse func() (T, error)) (value T, err error) {
	defer func() {
		if recover() != nil {
			err = errDamaged
		}
	}()
	return parse()
}

func openJKS(content []byte, given passwords) (opened store, err error) {
	jks := keystore.New(keystore.WithOrderedAliases())
	// The password of a JKS only protects its integrity, and Java opens a truststore without one.
	if err := jks.Load(bytes.NewReader(content), []byte(given.store)); err != nil {
		// The library has no type or sentinel for a wrong or missing password.
		if !strings.Contains(err.Error(), "invalid digest") {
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
func (s store) identities() (identities []tls.Certificate) {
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

// openPEM also takes blocks without line ends, as a properties file leaves them.
func openPEM(content []byte, given passwords) (opened store, err error) {
	matches := pemBlock.FindAllSubmatch(content, -1)
	if len(matches) < bytes.Count(content, []byte(pemStart)) {
		return opened, errors.New("a PEM block is cut short")
	}
	for _, match := range matches {
		block, _ := pem.Decode(match[0])
		if block == nil {
			block = &pem.Block{Type: string(match[1])}
			body := strings.Fields(strings.ReplaceAll(string(match[2]), `\n`, " "))
			if block.Bytes, err = base64.StdEncoding.DecodeString(strings.Join(body, "")); err != nil {
				return opened, fmt.Errorf("its %s block is damaged", block.Type)
			}
		}
		if err := opened.addBlock(block, given); err != nil {
			return opened, err
		}
	}
	return opened, nil
}

func (s *store) addBlock(block *pem.Block, given passwords) error {
	password := cmp.Or(given.key, given.store).Reveal()
	switch {
	case block.Type == "CERTIFICATE":
		return s.addCertificate(block.Bytes)
	case !strings.HasSuffix(block.Type, "PRIVATE KEY") || given.certificatesOnly:
		return nil
	case block.Type == "ENCRYPTED PRIVATE KEY":
		return s.addEncryptedKey(block.Bytes, password)
	case block.Headers["DEK-Info"] != "":
		der, err := x509.DecryptPEMBlock(block, []byte(password)) //nolint:staticcheck // OpenSSL writes this form.
		if err != nil || s.addKey(der) != nil {
			return errKeyPassword
		}
		return nil
	}
	return s.addKey(block.Bytes)
}

// addEncryptedKey decrypts a PKCS#8 key. OpenSSL writes PBES2 by default, and Kafka's Java client needs PBE-SHA1-3DES.
func (s *store) addEncryptedKey(der []byte, password string) error {
	var encrypted struct {
		Algorithm pkix.AlgorithmIdentifier
		Data      []byte
	}
	if _, err := asn1.Unmarshal(der, &encrypted); err != nil {
		return errDamaged
	}
	switch scheme := encrypted.Algorithm.Algorithm; {
	case scheme.Equal(oidPBES2):
		key, err := pkcs8.ParsePKCS8PrivateKey(der, []byte(password))
		signer, ok := key.(crypto.Signer)
		if err != nil || !ok {
			return errKeyPassword
		}
		s.keys = append(s.keys, signer)
		return nil
	case scheme.Equal(oidSHA1With3DES):
		plain, err := decrypt3DES(encrypted.Algorithm.Parameters.FullBytes, encrypted.Data, password)
		if err == nil && s.addKey(plain) != nil {
			return errKeyPassword
		}
		return err
	default:
		return fault.Refuse("its key is encrypted by a scheme that kbal does not know (%v)", scheme).
			WithHint("encrypt it again with openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES")
	}
}

func decrypt3DES(parameters, encrypted []byte, password string) ([]byte, error) {
	var p struct {
		Salt   []byte
		Rounds int
	}
	_, err := asn1.Unmarshal(parameters, &p)
	if err != nil || p.Rounds > maxRounds || len(encrypted) == 0 || len(encrypted)%des.BlockSize != 0 {
		return nil, errDamaged
	}
	wide, err := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().Bytes([]byte(password + "\x00"))
	if err != nil {
		return nil, errKeyPassword
	}
	const forKey, forIV = 1, 2
	key, iv := deriveKey(wide, p.Salt, p.Rounds, forKey, 24), deriveKey(wide, p.Salt, p.Rounds, forIV, des.BlockSize)
	block, err := des.NewTripleDESCipher(key) //nolint:gosec // The key's file chooses the cipher.
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(encrypted))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, encrypted)
	return plain[:max(0, len(plain)-int(plain[len(plain)-1]))], nil
}

// deriveKey is the derivation of RFC 7292, appendix B.2, with SHA-1.
func deriveKey(password, salt []byte, rounds int, purpose byte, size int) []byte {
	const width = sha1.BlockSize
	fill := func(pattern []byte) []byte {
		return bytes.Repeat(pattern, width)[:(len(pattern)+width-1)/width*width]
	}
	input := slices.Concat(fill(salt), fill(password))
	var key []byte
	for len(key) < size {
		sum := sha1.Sum(slices.Concat(fill([]byte{purpose}), input)) //nolint:gosec // The key's file chooses the hash.
		for range rounds - 1 {
			sum = sha1.Sum(sum[:]) //nolint:gosec // The key's file chooses the hash.
		}
		key = append(key, sum[:]...)
		// Each block of the input, as a big-endian number, grows by the repeated sum plus one.
		addend := fill(sum[:])
		for block := range slices.Chunk(input, width) {
			carry := 1
			for i := width - 1; i >= 0; i-- {
				carry += int(block[i]) + int(addend[i])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return key[:size]
}
