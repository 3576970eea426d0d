package objects_test

import (
	"strings"
	"testing"

	"github.com/pgweave/pgweave/adapters/internal/objects"
	"github.com/pgweave/pgweave/e2e/testserver"
)

func TestKeysAreRelativeToTheURL(t *testing.T) {
	s3 := testserver.S3(t)
	login := objects.Login{Endpoint: s3.Endpoint, Key: s3.Key, Secret: s3.Secret}
	for _, location := range []string{"file://" + t.TempDir(), "s3://" + s3.Name} {
		whole, err := objects.Open(t.Context(), location, login)
		if err != nil {
			t.Fatal(err)
		}
		defer whole.Close()
		if err := whole.WriteAll(t.Context(), "a/b c", []byte("text"), nil); err != nil {
			t.Fatal(err)
		}
		part, err := objects.Open(t.Context(), location+"/a", login)
		if err != nil {
			t.Fatal(err)
		}
		defer part.Close()
		if data, err := part.ReadAll(t.Context(), "b c"); string(data) != "text" {
			t.Errorf("%s: read %q, %v", location, data, err)
		}
		if _, err := part.ReadAll(t.Context(), "a/b c"); !objects.Missing(err) {
			t.Errorf("%s: a missing key gave %v", location, err)
		}
	}
}

func TestBadSecretsAreNotQuoted(t *testing.T) {
	const secret = "{hunter2!"
	for _, location := range []string{"gs://bucket", "azblob://container"} {
		_, err := objects.Open(t.Context(), location, objects.Login{Endpoint: "http://127.0.0.1:1", Key: "account", Secret: secret})
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", location, err)
		}
	}
}
