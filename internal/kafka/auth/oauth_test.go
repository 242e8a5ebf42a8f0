package auth

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

func oauthAt(t *testing.T, url string) *OAuth {
	t.Helper()
	text := "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n" +
		"sasl.oauthbearer.token.endpoint.url=" + url + "\n" +
		`sasl.jaas.config=M required clientId=ops clientSecret=s3cret scope="a b" extension_logicalCluster=lkc-1;`
	return mustLoad(t, fromFile(t, text)).Login.OAuth
}

func TestTokenIsKeptUntilItExpires(t *testing.T) {
	for lifetime, wantRequests := range map[int]int32{3600: 1, 1: 2, 0: 2} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			id, secret, _ := r.BasicAuth()
			requests.Add(1)
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token":"%s,%s,%s","expires_in":%d}`, id, secret, r.FormValue("scope"), lifetime)
		}))
		defer server.Close()
		source := oauthAt(t, server.URL)
		for range 2 {
			if token, err := source.Token(t.Context()); err != nil || token != "ops,s3cret,a b" {
				t.Errorf("got %q, error %v", token.Reveal(), err)
			}
		}
		if requests.Load() != wantRequests || !maps.Equal(source.Extensions, map[string]string{"logicalCluster": "lkc-1"}) {
			t.Errorf("a lifetime of %d s takes %d requests; the extensions are %v", lifetime, requests.Load(), source.Extensions)
		}
	}
}

func TestTokenFileIsReadEachTime(t *testing.T) {
	path := write(t, "token", "")
	source := oauthAt(t, "file://"+path)
	for _, want := range []string{"first", "renewed"} {
		if err := os.WriteFile(path, []byte(want+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if token, err := source.Token(t.Context()); err != nil || token.Reveal() != want {
			t.Errorf("got %q, error %v", token.Reveal(), err)
		}
	}
}

func TestTokenEndpointsFailuresHoldNoSecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/refusing" {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, "<html>s3cret is wrong</html>")
	}))
	try := func(path, want string) {
		_, err := oauthAt(t, strings.Replace(server.URL, "//", "//user:s3cret@", 1)+path+"?key=s3cret").Token(t.Context())
		if said := fmt.Sprint(err); !strings.Contains(said, server.URL+path+" "+want) || strings.Contains(said, "s3cret") {
			t.Errorf("got %q, want %q", said, want)
		}
	}
	try("/refusing", `refuses client "ops" (HTTP 403)`)
	try("/page", "answers without an access token")
	server.Close()
	try("/closed", "cannot be reached")
}
