// Package objects opens the folder or the object store that a URL names.
package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jackc/pgerrcode"
	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/gcerrors"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// LocalScheme is the scheme of a folder on this machine.
const LocalScheme = "file"

// Schemes lists the schemes that Open takes.
var Schemes = []string{LocalScheme, "s3", "gs", "azblob"}

const (
	endpointOption = "endpoint"
	regionOption   = "region"
	ambientOption  = "ambient_login"
	keyOption      = "access_key_id"
	secretOption   = "secret_access_key"
)

// ServerOptions and MappingOptions are what LoginOf reads. A wrapper adds them to its own.
var (
	ServerOptions = []fdw.Option{
		{Name: endpointOption, Check: checkEndpoint},
		{Name: regionOption},
		{Name: ambientOption, Check: func(value string) error {
			if value != "true" && value != "false" {
				return errors.New("it must be true or false")
			}
			return nil
		}},
	}
	MappingOptions = []fdw.Option{{Name: keyOption}, {Name: secretOption}}
)

// Login says where a store is, and who asks. Without a secret, requests are anonymous.
type Login struct {
	// Transport carries the requests, in place of the SDK's own.
	Transport http.RoundTripper

	Endpoint, Region string
	// Key and Secret are an access key for S3, or an account and its key for Azure.
	// For Google Cloud Storage, Secret is a service account's key, in JSON.
	Key, Secret string
	// Ambient lets the SDK use this machine's own identity when there is no Secret.
	Ambient bool
}

// LoginOf reads the options of a server and its user mapping.
func LoginOf(options plan.Options) Login {
	return Login{
		Endpoint: options[endpointOption], Region: options[regionOption], Ambient: options[ambientOption] == "true",
		Key: options[keyOption], Secret: options[secretOption],
	}
}

func checkEndpoint(value string) error {
	u, err := url.Parse(value)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return errors.New("it must be a URL such as https://store:9000, without a user")
	}
	return nil
}

// Folder is the path in a file URL: file://dir is relative, and file:///dir absolute.
func Folder(address *url.URL) string {
	return filepath.FromSlash(address.Opaque + address.Host + address.Path)
}

// CheckURL refuses a URL that Open could never take.
func CheckURL(address *url.URL) error {
	if address.Scheme == LocalScheme && Folder(address) == "" {
		return errors.New("it names no folder")
	}
	if address.Scheme != LocalScheme && (stores[address.Scheme] == nil || address.Host == "") {
		return errors.New("it must be file:///folder, s3://bucket, gs://bucket or azblob://container")
	}
	for name, values := range address.Query() {
		switch name {
		case endpointOption:
			if err := checkEndpoint(values[0]); err != nil {
				return fmt.Errorf("its endpoint is not valid: %w", err)
			}
		case regionOption:
		default:
			return fmt.Errorf("it takes the parameters endpoint and region, not %q", name)
		}
	}
	return nil
}

// Open gives the objects under a URL, with keys relative to its path. The URL's
// parameters endpoint and region stand in for the options. Open does not use the network.
func Open(ctx context.Context, location string, login Login) (*blob.Bucket, error) {
	address, err := url.Parse(location)
	if err != nil {
		return nil, types.Errorf(pgerrcode.FDWInvalidAttributeValue, "the URL of the storage is not valid")
	}
	if err := CheckURL(address); err != nil {
		return nil, types.Errorf(pgerrcode.FDWInvalidAttributeValue, "the URL of the storage is not valid: %v", err)
	}
	if address.Scheme == LocalScheme {
		bucket, err := fileblob.OpenBucket(Folder(address), &fileblob.Options{NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
		return bucket, Explain(err, "open folder %q", Folder(address))
	}
	login.Endpoint = cmp.Or(login.Endpoint, address.Query().Get(endpointOption))
	login.Region = cmp.Or(login.Region, address.Query().Get(regionOption))
	// The SDKs keep the context, to renew their tokens with.
	bucket, err := stores[address.Scheme](context.WithoutCancel(ctx), address.Host, login)
	if err != nil {
		return nil, types.Errorf(pgerrcode.SQLClientUnableToEstablishSQLConnection, "could not open %s://%s: %v", address.Scheme, address.Host, err)
	}
	if prefix := strings.Trim(address.Path, "/"); prefix != "" {
		bucket = blob.PrefixedBucket(bucket, prefix+"/")
	}
	return bucket, nil
}

// Explain turns the error of a store or a folder into a client's, as in "could not read
// file x: ...". Nil, a client's error and a cancellation stay as they are.
func Explain(err error, action string, args ...any) error {
	if _, explained := errors.AsType[*types.Error](err); err == nil || explained || errors.Is(err, context.Canceled) {
		return err
	}
	return types.Errorf(codeOf(err), "could not %s: %v", fmt.Sprintf(action, args...), err)
}

// Missing reports whether an error says that a file or an object does not exist.
func Missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || err != nil && gcerrors.Code(err) == gcerrors.NotFound
}

func codeOf(err error) string {
	network, _ := errors.AsType[*net.OpError](err)
	_, inRequest := errors.AsType[*url.Error](err)
	switch {
	case network != nil && network.Op == "dial":
		return pgerrcode.SQLClientUnableToEstablishSQLConnection
	case network != nil || inRequest || errors.Is(err, io.ErrUnexpectedEOF):
		return pgerrcode.ConnectionFailure
	case Missing(err):
		return pgerrcode.UndefinedFile
	case errors.Is(err, fs.ErrPermission) || gcerrors.Code(err) == gcerrors.PermissionDenied:
		return pgerrcode.InsufficientPrivilege
	case errors.Is(err, syscall.ENOSPC):
		return pgerrcode.DiskFull
	}
	return pgerrcode.IOError
}
