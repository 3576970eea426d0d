package storage

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/url"
	"slices"

	"github.com/jackc/pgerrcode"
	"gocloud.dev/blob"

	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/internal/objects"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

// RootOption is the server's option that says where written segments go.
const RootOption = "deep_storage"

// ServerOptions and MappingOptions are what a Store reads. The wrapper adds them to its own.
var (
	ServerOptions  = slices.Concat(objects.ServerOptions, []fdw.Option{{Name: RootOption, Check: checkRoot}})
	MappingOptions = slices.Concat(objects.MappingOptions, []fdw.Option{{Name: hdfsUserOption}})
)

// The types of load spec.
const (
	localType  = "local"
	s3Type     = "s3_zip"
	googleType = "google"
	azureType  = "azure"
	hdfsType   = "hdfs"
)

func checkRoot(value string) error {
	root, err := url.Parse(value)
	switch {
	case err != nil || root.User != nil:
		return errors.New("it must be a URL without credentials, such as s3://bucket/druid or file:///var/druid/segments")
	case root.Scheme == hdfsType:
		return nil
	}
	return objects.CheckURL(root)
}

// place is a bucket, or an HDFS cluster.
type place interface {
	read(ctx context.Context, name string) (body io.ReadCloser, size int64, err error)
	list(ctx context.Context, folder string) ([]member, error)
	write(ctx context.Context, name string, content func(io.Writer) error) error
	remove(ctx context.Context, name string) error
	Close() error
}

// locate finds a remote segment's place, and its name there.
func (s *Store) locate(ctx context.Context, spec timeline.LoadSpec) (_ place, name string, err error) {
	var address url.URL
	switch spec.Type {
	case s3Type:
		address, name = url.URL{Scheme: "s3", Host: spec.Bucket}, spec.Key
	case googleType:
		address, name = url.URL{Scheme: "gs", Host: spec.Bucket}, spec.Path
	case azureType:
		address, name = url.URL{Scheme: "azblob", Host: spec.Container}, spec.BlobPath
	case hdfsType:
		address.Scheme = hdfsType
		address.Host, name = splitHDFS(spec.Path)
	default:
		return nil, "", types.Errorf(pgerrcode.FeatureNotSupported, "deep storage of the type %q is not supported", spec.Type).
			WithHint("SET pgweave.druid_read = broker.")
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	location := address.String()
	if s.places[location] == nil && spec.Type == hdfsType {
		s.places[location] = hdfsCluster{address.Host, s.server.Options[hdfsUserOption]}
	} else if s.places[location] == nil {
		opened, err := objects.Open(ctx, location, s.cloudLogin())
		if err != nil {
			return nil, "", err
		}
		s.places[location] = bucket{opened}
	}
	return s.places[location], name, nil
}

// cloudLogin lets the parameters of deep_storage serve for reading too.
func (s *Store) cloudLogin() objects.Login {
	login := objects.LoginOf(s.server.Options)
	if root, err := url.Parse(s.server.Options[RootOption]); err == nil {
		login.Endpoint, login.Region = cmp.Or(login.Endpoint, root.Query().Get("endpoint")), cmp.Or(login.Region, root.Query().Get("region"))
	}
	return login
}

type bucket struct{ *blob.Bucket }

func (b bucket) read(ctx context.Context, name string) (io.ReadCloser, int64, error) {
	body, err := b.NewReader(ctx, name, nil)
	if err != nil {
		return nil, 0, err
	}
	return body, body.Size(), nil
}

func (b bucket) list(ctx context.Context, folder string) ([]member, error) {
	var members []member
	for listing := b.List(&blob.ListOptions{Prefix: folder, Delimiter: "/"}); ; {
		object, err := listing.Next(ctx)
		if errors.Is(err, io.EOF) {
			return members, nil
		} else if err != nil {
			return nil, err
		}
		if !object.IsDir && object.Key != folder {
			members = append(members, member{object.Key, object.Size, func() (io.ReadCloser, error) { return b.NewReader(ctx, object.Key, nil) }})
		}
	}
}

func (b bucket) write(ctx context.Context, name string, content func(io.Writer) error) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	object, err := b.NewWriter(ctx, name, &blob.WriterOptions{ContentType: "application/zip", BufferSize: 5 << 20, MaxConcurrency: 2})
	if err != nil {
		return err
	}
	if err = content(object); err != nil {
		abort()
	}
	return cmp.Or(err, object.Close())
}

func (b bucket) remove(ctx context.Context, name string) error { return b.Delete(ctx, name) }
