package auth

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/cipher"
	"crypto/des"  //nolint:gosec // The key's file chooses the cipher.
	"crypto/sha1" //nolint:gosec // The key's file chooses the hash.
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

	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/unicode"

	"github.com/kbal/kbal/internal/fault"
)

const (
	pemStart = "-----BEGIN"
	// maxRounds bounds the work that a damaged key can ask for.
	maxRounds = 1 << 22
)

var (
	pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)

	oidPBES2        = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 13}
	oidSHA1With3DES = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 1, 3}
)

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
	default:
		return s.addKey(block.Bytes)
	}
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
	case scheme.Equal(oidSHA1With3DES):
		plain, err := decrypt3DES(encrypted.Algorithm.Parameters.FullBytes, encrypted.Data, password)
		if err != nil {
			return err
		}
		if s.addKey(plain) != nil {
			return errKeyPassword
		}
	default:
		return fault.Refuse("its key is encrypted by a scheme that kbal does not know (%v)", scheme).
			WithHint("encrypt it again with openssl pkcs8 -topk8 -v1 PBE-SHA1-3DES")
	}
	return nil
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
