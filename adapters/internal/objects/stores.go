package objects

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/blob/s3blob"
	"gocloud.dev/gcp"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/option"
)

var stores = map[string]func(ctx context.Context, bucket string, login Login) (*blob.Bucket, error){
	"s3": openS3, "gs": openGoogle, "azblob": openAzure,
}

// client follows no redirect, since a signed request is good only for its own address.
func (l Login) client() *http.Client {
	return &http.Client{Transport: l.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func openS3(ctx context.Context, bucket string, login Login) (_ *blob.Bucket, err error) {
	settings := aws.Config{Credentials: aws.AnonymousCredentials{}}
	if login.Secret != "" {
		settings.Credentials = credentials.NewStaticCredentialsProvider(login.Key, login.Secret, "")
	} else if login.Ambient {
		if settings, err = config.LoadDefaultConfig(ctx); err != nil {
			return nil, err
		}
	}
	settings.Region = cmp.Or(login.Region, settings.Region, "us-east-1")
	// Many stores that speak S3 lack Amazon's newer checksums.
	settings.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	settings.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		if login.Transport != nil && !login.Ambient { // the machine's settings may bring certificates of their own
			o.HTTPClient = login.client()
		}
		if login.Endpoint != "" {
			o.BaseEndpoint, o.UsePathStyle = &login.Endpoint, true
		}
	})
	return s3blob.OpenBucket(ctx, client, bucket, &s3blob.Options{RequestChecksumCalculation: settings.RequestChecksumCalculation})
}

func openGoogle(ctx context.Context, bucket string, login Login) (*blob.Bucket, error) {
	const scope = "https://www.googleapis.com/auth/devstorage.read_write"
	client := gcp.NewAnonymousHTTPClient(cmp.Or(login.Transport, gcp.DefaultTransport()))
	if login.Secret != "" {
		account, err := google.JWTConfigFromJSON([]byte(login.Secret), scope)
		if err != nil { // which may quote the secret
			return nil, errors.New("the secret is not a service account's key in JSON")
		}
		client.Transport = &oauth2.Transport{Base: client.Transport, Source: account.TokenSource(ctx)}
	} else if login.Ambient {
		tokens, err := google.DefaultTokenSource(ctx, scope)
		if err != nil {
			return nil, err
		}
		client.Transport = &oauth2.Transport{Base: client.Transport, Source: tokens}
	}
	options := &gcsblob.Options{}
	if login.Endpoint != "" {
		options.ClientOptions = []option.ClientOption{option.WithEndpoint(login.Endpoint + "/storage/v1/")}
	}
	return gcsblob.OpenBucket(ctx, client, bucket, options)
}

func openAzure(ctx context.Context, name string, login Login) (*blob.Bucket, error) {
	client, err := azureClient(name, login)
	if err != nil {
		return nil, err
	}
	return azureblob.OpenBucket(ctx, client, nil)
}

func azureClient(name string, login Login) (*container.Client, error) {
	if login.Endpoint == "" && login.Key == "" {
		return nil, errors.New("give the storage account as the key's name, or an endpoint")
	}
	options := &container.ClientOptions{}
	if login.Transport != nil {
		options.Transport = login.client()
	}
	address, err := url.JoinPath(cmp.Or(login.Endpoint, "https://"+login.Key+".blob.core.windows.net"), name)
	switch {
	case err != nil:
		return nil, errors.New("the name of the storage account is not valid")
	case login.Secret != "":
		key, err := container.NewSharedKeyCredential(login.Key, login.Secret)
		if err != nil {
			return nil, errors.New("the account's key is not in base64")
		}
		return container.NewClientWithSharedKeyCredential(address, key, options)
	case login.Ambient:
		identity, err := azidentity.NewDefaultAzureCredential(nil)
		if err != nil {
			return nil, err
		}
		return container.NewClient(address, identity, options)
	}
	return container.NewClientWithNoCredential(address, options)
}
