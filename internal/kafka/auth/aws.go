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
	settings settings

	mu       sync.Mutex
	provider aws.CredentialsProvider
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
		return keys, &LoginError{"no AWS credentials: " + words.Printable(err.Error()),
			"set them up as for the AWS CLI, and check them with aws sts get-caller-identity"}
	}
	return keys, nil
}

func (a *AWS) newProvider(ctx context.Context) (aws.CredentialsProvider, error) {
	s := a.settings
	profile, arn := s.first("sasl.aws-profile", jaas+"awsProfileName"), s.first("sasl.aws-role-arn", jaas+"awsRoleArn")
	// STS needs a region, and a role can be assumed in any.
	loaded, err := sdk.LoadDefaultConfig(ctx, sdk.WithSharedConfigProfile(profile.text()),
		sdk.WithRegion(s[jaas+"awsStsRegion"].text()), sdk.WithDefaultRegion("us-east-1"), sdk.WithLogger(logging.Nop{}))
	if err != nil || !arn.isSet() {
		return loaded.Credentials, err
	}
	role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(loaded), arn.text(), func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = cmp.Or(s[jaas+"awsRoleSessionName"].text(), "kbal")
		if id := s[jaas+"awsRoleExternalId"].text(); id != "" {
			o.ExternalID = &id
		}
	})
	return aws.NewCredentialsCache(role), nil
}
