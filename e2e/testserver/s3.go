package testserver

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// S3Region is the region that requests to an S3Server are signed for.
const S3Region = "us-east-1"

// S3Server is a SeaweedFS that speaks S3, with buckets in the path.
type S3Server struct {
	*Process
	Endpoint    string
	Key, Secret string
	Client      *s3.Client
}

// S3Bucket is one bucket of a server.
type S3Bucket struct {
	*S3Server
	Name string
}

var sharedS3 = sync.OnceValues(StartS3)

// S3 gives an empty bucket. The tests of one binary share the server.
func S3(t testing.TB) S3Bucket {
	t.Helper()
	server, err := sharedS3()
	if err != nil {
		t.Fatal(err)
	}
	bucket, err := server.NewBucket(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return bucket
}

// NewBucket makes an empty bucket.
func (s *S3Server) NewBucket(ctx context.Context) (S3Bucket, error) {
	name := newDatabaseName()
	_, err := s.Client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &name})
	return S3Bucket{s, name}, err
}

// URL is the bucket's address as --source takes it, with the keys and the endpoint.
func (b S3Bucket) URL() string {
	u := url.URL{Scheme: "s3", User: url.UserPassword(b.Key, b.Secret), Host: b.Name, Path: "/", RawQuery: "endpoint=" + url.QueryEscape(b.Endpoint)}
	return u.String()
}

// StartS3 starts a server of the caller's own.
func StartS3() (*S3Server, error) {
	weed, err := Program("seaweedfs", "weed")
	if err != nil {
		return nil, err
	}
	dir, err := TempDir("s3")
	if err != nil {
		return nil, err
	}
	s := &S3Server{Key: rand.Text(), Secret: rand.Text()}
	identities := filepath.Join(dir, "identities.json")
	err = os.WriteFile(identities, fmt.Appendf(nil, `{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, s.Key, s.Secret), 0o600)
	if err != nil {
		return nil, err
	}
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.electionTimeout=200ms", "-master.heartbeatInterval=100ms", "-master.raftHashicorp", "-master.volumeSizeLimitMB=1024",
		"-volume.max=1000", "-volume.minFreeSpace=0", "-filer.localSocket=" + filepath.Join(dir, "filer.sock"),
		"-s3", "-s3.ip.bind=127.0.0.1", "-s3.config=" + identities, "-s3.port.iceberg=0", "-s3.localSocket=" + filepath.Join(dir, "s3.sock"),
	}
	for _, service := range []string{"master", "volume", "filer", "s3"} {
		for _, flag := range []string{".port", ".port.grpc"} {
			port, err := FreePort()
			if err != nil {
				return nil, err
			}
			args = append(args, fmt.Sprintf("-%s%s=%d", service, flag, port))
			if service+flag == "s3.port" {
				s.Endpoint = fmt.Sprintf("http://127.0.0.1:%d", port)
			}
		}
	}
	s.Client = s3.New(s3.Options{
		Region: S3Region, BaseEndpoint: &s.Endpoint, UsePathStyle: true, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(s.Key, s.Secret, ""),
	})
	cmd := exec.Command(weed, args...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir}
	if s.Process, err = Start(cmd, syscall.SIGKILL); err != nil {
		return nil, err
	}
	return s, s.Await(func(ctx context.Context) error {
		bucket, err := s.NewBucket(ctx)
		if err == nil {
			_, err = s.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket.Name, Key: new("ready"), Body: strings.NewReader("ready")})
		}
		return err
	})
}
