package config

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/kbal/kbal/internal/secret"
	"github.com/kbal/kbal/internal/text/units"
)

// Serve holds the settings of the HTTP server.
type Serve struct {
	Listen    string      `key:"listen"`
	Token     secret.Text `key:"token"`
	TokenFile string      `key:"token-file"`
	TLSCert   string      `key:"tls-cert"`
	TLSKey    string      `key:"tls-key"`
	// Interval is the time between passes of auto, and SampleInterval between load samples, or 0 for no sampling.
	Interval       time.Duration `key:"interval"`
	SampleInterval time.Duration `key:"sample-interval"`
	MaxBody        units.Bytes   `key:"max-body"`
}

// Validate checks the address, and the settings that go in pairs.
func (s *Serve) Validate() error {
	if _, _, err := net.SplitHostPort(s.Listen); err != nil {
		return fmt.Errorf("serve.listen: %q is not HOST:PORT", s.Listen)
	}
	switch {
	case s.Token != "" && s.TokenFile != "":
		return errors.New("set serve.token or serve.token-file, not both")
	case (s.TLSCert == "") != (s.TLSKey == ""):
		return errors.New("serve.tls-cert and serve.tls-key go together")
	case s.Interval < time.Second:
		return errors.New("serve.interval must be 1s or more")
	}
	return nil
}
