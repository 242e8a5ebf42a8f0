package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/kerberos"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kbal/kbal/internal/kafka/auth"
)

// mechanism returns franz-go's form of a login. Each new connection asks for a current token or ticket.
func mechanism(login *auth.Login) sasl.Mechanism {
	credentials := scram.Auth{User: login.Username, Pass: login.Password.Reveal(), IsToken: login.DelegationToken}
	switch login.Mechanism {
	case auth.ScramSHA256:
		return credentials.AsSha256Mechanism()
	case auth.ScramSHA512:
		return credentials.AsSha512Mechanism()
	case auth.OAuthBearer:
		return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
			token, err := login.OAuth.Token(ctx)
			return oauth.Auth{Token: token.Reveal(), Extensions: login.OAuth.Extensions}, err
		})
	case auth.GSSAPI:
		return gssapi{login.Kerberos}
	case auth.MSKIAM:
		return aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
			keys, err := login.AWS.Credentials(ctx)
			return aws.Auth{
				AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken,
				UserAgent: clientName,
			}, err
		})
	default:
		return plain.Auth{User: login.Username, Pass: login.Password.Reveal()}.AsMechanism()
	}
}

// gssapi fetches the broker's ticket before franz-go does, to explain a failure and to obey the deadline.
type gssapi struct{ realm *auth.Kerberos }

func (gssapi) Name() string { return auth.GSSAPI }

func (t gssapi) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	client, err := t.realm.ClientFor(ctx, address)
	if err != nil {
		return nil, nil, err
	}
	return kerberos.Auth{Client: client, Service: t.realm.Service}.AsMechanism().Authenticate(ctx, address)
}
