package auth

import (
	"cmp"
	"context"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/kbal/kbal/internal/text/words"
)

// AWS gets keys by the SDK's default chain: variables, a profile, a web identity, or a container or instance role.
type AWS struct {
	profile, role, session, externalID, stsRegion string

	mu       sync.Mutex
	provider aws.CredentialsProvider
}

func loadAWS(s settings) *AWS {
	return &AWS{
		profile:    s.first("sasl.aws-profile", jaas+"awsProfileName").text(),
		role:       s.first("sasl.aws-role-arn", jaas+"awsRoleArn").text(),
		session:    cmp.Or(s[jaas+"awsRoleSessionName"].text(), "kbal"),
		externalID: s[jaas+"awsRoleExternalId"].text(),
		stsRegion:  s[jaas+"awsStsRegion"].text(),
	}
}

// Credentials returns keys that have not expired. An error is a [LoginError].
func (a *AWS) Credentials(ctx context.Context) (keys aws.Credentials, err error) {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.provider == nil {
		a.provider, err = a.newProvider(ctx)
	}
	if err == nil {
		keys, err = a.provider.Retrieve(ctx)
	}
	if err != nil {
		return keys, &LoginError{
			"no AWS credentials: " + words.Printable(err.Error()),
			"set them up as for the AWS CLI, and check them with aws sts get-caller-identity",
		}
	}
	return keys, nil
}

func (a *AWS) newProvider(ctx context.Context) (aws.CredentialsProvider, error) {
	// STS needs a region, and a role can be assumed in any.
	settings, err := sdk.LoadDefaultConfig(ctx, sdk.WithSharedConfigProfile(a.profile), sdk.WithRegion(a.stsRegion),
		sdk.WithDefaultRegion("us-east-1"), sdk.WithLogger(logging.Nop{}))
	if err != nil || a.role == "" {
		return settings.Credentials, err
	}
	role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(settings), a.role, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = a.session
		if a.externalID != "" {
			o.ExternalID = &a.externalID
		}
	})
	return aws.NewCredentialsCache(role), nil
}
