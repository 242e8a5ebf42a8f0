package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/secret"
)

var (
	errToken   = errors.New("the token is missing or wrong")
	errForeign = errors.New("requests from another site's pages are not accepted")
)

// admit refuses a request that lacks the token, or that a web page of another origin sent.
func admit(r *http.Request, token secret.Text) error {
	if http.NewCrossOriginProtection().Check(r) != nil {
		return errForeign
	}
	if token == "" {
		// With DNS rebinding a page points its own name at 127.0.0.1, and then passes the check of the origin.
		host := r.Host
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
		if !isLoopback(strings.Trim(host, "[]")) {
			return fault.Refuse("%w, and the host %q is not this machine", errForeign, host).
				WithHint("call 127.0.0.1 or localhost, or give the server a token")
		}
		return nil
	}
	scheme, offered, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(offered)), sha256.Sum256([]byte(token.Reveal()))
	if subtle.ConstantTimeCompare(got[:], want[:]) != 1 || !strings.EqualFold(scheme, "Bearer") {
		return fault.Refuse("%w", errToken).WithHint("send the header Authorization: Bearer TOKEN")
	}
	return nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}
