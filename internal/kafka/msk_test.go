package kafka

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/kafka/auth"
)

const mskRegion = "eu-west-1"

// standInForMSK starts a broker that takes only a login signed with these keys, as the AWS SDK's own signer judges it.
func standInForMSK(t *testing.T, keys aws.Credentials) []string {
	fake, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	s := scripted{Cluster: fake}
	answer(s, kmsg.SASLHandshake, func(request *kmsg.SASLHandshakeRequest, response *kmsg.SASLHandshakeResponse) bool {
		if request.Mechanism != "AWS_MSK_IAM" {
			response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return true
	})
	answer(s, kmsg.SASLAuthenticate,
		func(request *kmsg.SASLAuthenticateRequest, response *kmsg.SASLAuthenticateResponse) bool {
			if response.SASLAuthBytes = []byte(`{"version":"2020_10_22"}`); !signedWith(keys, request.SASLAuthBytes) {
				response.ErrorCode = kerr.SaslAuthenticationFailed.Code
			}
			return true
		})
	return fake.ListenAddrs()
}

func signedWith(keys aws.Credentials, payload []byte) bool {
	var login map[string]string
	if json.Unmarshal(payload, &login) != nil {
		return false
	}
	at, _ := time.Parse("20060102T150405Z", login["x-amz-date"])
	query := url.Values{"Action": {"kafka-cluster:Connect"}, "X-Amz-Expires": {login["x-amz-expires"]}}
	request := &http.Request{Method: http.MethodGet, Header: http.Header{},
		URL: &url.URL{Host: login["host"], Path: "/", RawQuery: query.Encode()}}
	signed, _, err := signer.NewSigner().PresignHTTP(context.Background(), keys, request,
		fmt.Sprintf("%x", sha256.Sum256(nil)), "kafka-cluster", mskRegion, at)
	return err == nil && len(login["x-amz-signature"]) == 64 &&
		strings.Contains(signed, "X-Amz-Signature="+login["x-amz-signature"])
}

// isolateAWS leaves the SDK static keys and a local STS, and no way to instance metadata.
func isolateAWS(t *testing.T) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLE</AccessKeyId>`+
			`<SecretAccessKey>role-s3cret</SecretAccessKey><SessionToken>%s</SessionToken>`+
			`<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			r.FormValue("RoleArn"))
	}))
	t.Cleanup(sts.Close)
	profiles := filepath.Join(t.TempDir(), "credentials")
	const keys = "[ops]\naws_access_key_id=PROFILE\naws_secret_access_key=profile-s3cret\n"
	if err := os.WriteFile(profiles, []byte(keys), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": sts.URL, "AWS_REGION": mskRegion,
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": profiles,
		"AWS_ACCESS_KEY_ID": "VARIABLE", "AWS_SECRET_ACCESS_KEY": "variable-s3cret",
	} {
		t.Setenv(name, value)
	}
}

func TestMSKLogin(t *testing.T) {
	isolateAWS(t)
	const role = "arn:aws:iam::000000000000:role/kbal"
	for _, c := range []struct {
		options string
		keys    aws.Credentials
		failure string
	}{
		{"", aws.Credentials{AccessKeyID: "VARIABLE", SecretAccessKey: "variable-s3cret"}, ""},
		{`awsProfileName="ops"`, aws.Credentials{AccessKeyID: "PROFILE", SecretAccessKey: "profile-s3cret"}, ""},
		{`awsRoleArn="` + role + `"`,
			aws.Credentials{AccessKeyID: "ROLE", SecretAccessKey: "role-s3cret", SessionToken: role}, ""},
		{"", aws.Credentials{AccessKeyID: "VARIABLE", SecretAccessKey: "another"}, "the broker refuses the AWS identity"},
		{`awsProfileName="absent"`, aws.Credentials{}, "no AWS credentials"},
	} {
		file := filepath.Join(t.TempDir(), "client.properties")
		text := "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=AWS_MSK_IAM\n" +
			"sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required " + c.options + ";"
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		source, err := auth.Read(config.Security{CommandConfig: file})
		if err != nil {
			t.Fatal(err)
		}
		profile, err := source.Profile()
		if err != nil {
			t.Fatal(err)
		}
		client, err := Connect(t.Context(), Options{Bootstrap: standInForMSK(t, c.keys), Access: profile})
		if err == nil {
			client.Close()
		}
		if said := fmt.Sprint(err); !strings.Contains(said, cmp.Or(c.failure, "<nil>")) || strings.Contains(said, "s3cret") {
			t.Errorf("with %q: got %v, want %q", c.options, err, c.failure)
		}
	}
}
