package auth

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/secret"
)

func stored(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", "stores", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func chainOf(t *testing.T, name string) []*x509.Certificate {
	t.Helper()
	opened, err := openStore([]byte(stored(t, name)), passwords{})
	if err != nil {
		t.Fatal(err)
	}
	return opened.certificates
}

func TestEveryFormOfTruststore(t *testing.T) {
	for _, text := range []string{
		"ssl.truststore.location=@ca.pem",
		"ssl.truststore.location=@trust.jks",
		"ssl.truststore.location=@trust.jks\nssl.truststore.password=store-s3cret",
		"ssl.truststore.location=@trust.p12\nssl.truststore.password=store-s3cret\nssl.truststore.type=JKS",
		"ssl.truststore.location=@client.p12\nssl.truststore.password=store-s3cret",
		"ssl.truststore.location=@client.jks",
		"ssl.truststore.certificates=" + strings.ReplaceAll(stored(t, "other-ca.pem")+stored(t, "ca.pem"), "\n", "\\\n  "),
		"ssl.ca.pem=" + strings.ReplaceAll(stored(t, "ca.pem"), "\n", `\n`),
		"ssl.ca.location=" + filepath.Dir(write(t, "ca.pem",
			"\ufeffA note\r\n"+strings.ReplaceAll(stored(t, "ca.pem"), "\n", "\r\n"))),
	} {
		secured := mustLoad(t, fromFile(t, "security.protocol=SSL\n"+text)).TLS
		if err := secured.verify("localhost", chainOf(t, "broker.pem")); err != nil || secured.HasIdentity() {
			t.Errorf("%.60q: error %v, identity %v", text, err, secured.HasIdentity())
		}
	}
}

func TestEveryFormOfKeystore(t *testing.T) {
	const pair = "ssl.certificate.location=@client.pem\nssl.key.password=key-s3cret\nssl.key.location=@"
	own := config.TLS{CertPEM: secret.Text(stored(t, "client.pem")), Key: "testdata/stores/client.key"}
	forms := []config.Security{{TLS: own}}
	for _, text := range []string{
		pair + "client.key", pair + "client-pbes2.key", pair + "client-3des.key", pair + "client-old.key",
		"ssl.keystore.password=store-s3cret\nssl.keystore.location=@client.p12",
		"ssl.keystore.password=store-s3cret\nssl.keystore.location=@client-legacy.p12",
		"ssl.keystore.password=store-s3cret\nssl.keystore.location=@two-keys.p12",
		"ssl.keystore.password=store-s3cret\nssl.key.password=key-s3cret\nssl.keystore.location=@client.jks",
		"ssl.keystore.location=" + write(t, "both.pem", stored(t, "ca.pem")+stored(t, "client.key")+stored(t, "client.pem")),
		"ssl.keystore.key=" + strings.ReplaceAll(stored(t, "client.key"), "\n", " ") +
			"\nssl.keystore.certificate.chain=" + strings.ReplaceAll(stored(t, "client.pem"), "\n", ""),
	} {
		forms = append(forms, fromFile(t, "security.protocol=SSL\n"+text))
	}
	want := chainOf(t, "client.pem")[0]
	for i, security := range forms {
		found := false
		for _, identity := range mustLoad(t, security).TLS.identities {
			found = found || string(identity.Certificate[0]) == string(want.Raw)
		}
		if !found {
			t.Errorf("form %d does not give the client's certificate with its key", i)
		}
	}
}

func TestRelativePathIsAlsoLookedForBesideTheFile(t *testing.T) {
	file := write(t, "client.properties", "security.protocol=SSL\nssl.truststore.location=trust.jks")
	err := os.WriteFile(filepath.Join(filepath.Dir(file), "trust.jks"), []byte(stored(t, "trust.jks")), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	if got := mustLoad(t, config.Security{CommandConfig: file}).TLS.authorities; len(got) != 1 {
		t.Errorf("%d authorities", len(got))
	}
}

func TestEachCheckIsSkippedOnItsOwn(t *testing.T) {
	for _, c := range []struct {
		text, verify      string
		anyHost, anyChain bool
	}{
		{text: ""},
		{text: "ssl.endpoint.identification.algorithm=HTTPS"},
		{text: "tls.verify=none"},
		{text: "ssl.endpoint.identification.algorithm=", verify: "full"},
		{text: "ssl.endpoint.identification.algorithm=", anyHost: true},
		{text: "ssl.endpoint.identification.algorithm=none", anyHost: true},
		{verify: "chain", anyHost: true},
		{text: "enable.ssl.certificate.verification=false", anyHost: true, anyChain: true},
		{verify: "none", anyHost: true, anyChain: true},
	} {
		security := fromFile(t, "security.protocol=SSL\nssl.truststore.location=@ca.pem\n"+c.text)
		security.TLS.Verify = c.verify
		secured := mustLoad(t, security).TLS
		_, wrongHost := errors.AsType[x509.HostnameError](secured.verify("elsewhere", chainOf(t, "broker.pem")))
		_, wrongChain := errors.AsType[x509.UnknownAuthorityError](secured.verify("stranger", chainOf(t, "stranger.pem")))
		if wrongHost == c.anyHost || wrongChain == c.anyChain {
			t.Errorf("%+v: a wrong host is refused: %v; a wrong chain: %v", c, wrongHost, wrongChain)
		}
	}
}

func TestCommonNameCountsOnlyWithoutDNSNames(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	for _, names := range [][]string{nil, {"other"}} {
		template := &x509.Certificate{Subject: pkix.Name{CommonName: "k1"}, DNSNames: names,
			NotAfter: time.Now().Add(time.Hour)}
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		var opened store
		if err = errors.Join(err, opened.addCertificate(der)); err != nil {
			t.Fatal(err)
		}
		secured := TLS{roots: addTo(x509.NewCertPool(), opened.certificates), checkChain: true, checkHost: true}
		err = secured.verify("k1", opened.certificates)
		if (err == nil) != (names == nil) || secured.verify("k2", opened.certificates) == nil {
			t.Errorf("with DNS names %v, k1 gives %v", names, err)
		}
	}
}

func TestStoreThatIsCutShortIsRefused(t *testing.T) {
	for _, name := range []string{"client.jks", "trust.jks", "client.p12", "client-3des.key"} {
		content := stored(t, name)
		for _, length := range []int{0, 5, 30, len(content) / 2, len(content) - 3} {
			if _, err := openStore([]byte(content[:length]), passwords{store: "store-s3cret", key: "key-s3cret"}); err == nil {
				t.Errorf("%d bytes of %s are accepted", length, name)
			}
		}
	}
}

func FuzzPEM(f *testing.F) {
	for _, name := range []string{"ca.pem", "stranger.key", "client-3des.key", "client-old.key"} {
		f.Add([]byte(stored(f, name)))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		opened, err := openPEM(content, passwords{key: "key-s3cret"})
		if err == nil && len(opened.identities()) > len(opened.keys) {
			t.Error("there are more identities than keys")
		}
	})
}
