package storage

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zip"

	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/internal/objects"
)

// Target is the load spec of a new segment in a folder of its own beneath deep_storage.
// Druid's kill tasks remove that folder, and know the segment by its last name.
func (s *Store) Target(folder string) (timeline.LoadSpec, error) {
	root, err := url.Parse(s.server.Options[RootOption])
	if err != nil {
		return timeline.LoadSpec{}, err
	}
	name := strings.TrimPrefix(path.Join(root.Path, folder, "index.zip"), "/")
	switch root.Scheme {
	case "s3":
		return timeline.LoadSpec{Type: s3Type, Bucket: root.Host, Key: name}, nil
	case "gs":
		return timeline.LoadSpec{Type: googleType, Bucket: root.Host, Path: name}, nil
	case "azblob":
		return timeline.LoadSpec{Type: azureType, Container: root.Host, BlobPath: name}, nil
	case hdfsType:
		return timeline.LoadSpec{Type: hdfsType, Path: "hdfs://" + root.Host + "/" + name}, nil
	}
	top, err := filepath.Abs(objects.Folder(root))
	if err == nil {
		_, err = os.Stat(top) // a missing root is more likely a missing mount than a new place
	}
	return timeline.LoadSpec{Type: localType, Path: filepath.Join(top, folder, "index")}, objects.Explain(err, "open %s of server %q", RootOption, s.server.Name)
}

// Put stores, durably, the files that write puts into the folder that it is given.
// They take at most size bytes. After an error, the caller removes the target.
func (s *Store) Put(ctx context.Context, target timeline.LoadSpec, size int64, write func(folder string) error) (err error) {
	if target.Type == localType {
		err = putLocal(target.Path, write)
	} else {
		err = s.upload(ctx, target, size, write)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return objects.Explain(err, "store a segment in %s of server %q", RootOption, s.server.Name)
}

func putLocal(folder string, write func(string) error) error {
	// Druid's own user must read the files, so the umask decides.
	if err := errors.Join(os.MkdirAll(folder, 0o777), write(folder)); err != nil {
		return err
	}
	names, err := os.ReadDir(folder)
	for _, name := range names {
		err = errors.Join(err, flush(filepath.Join(folder, name.Name())))
	}
	return errors.Join(err, flush(folder), flush(filepath.Dir(folder)), flush(filepath.Dir(filepath.Dir(folder))))
}

func flush(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (s *Store) upload(ctx context.Context, target timeline.LoadSpec, size int64, write func(string) error) error {
	to, name, err := s.locate(ctx, target)
	if err != nil {
		return err
	}
	if err := s.cache.take(size); err != nil {
		return err
	}
	defer s.server.Host.Spill.Release(size)
	folder, err := s.server.Host.TempDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	if err := write(folder); err != nil {
		return err
	}
	return to.write(ctx, name, func(w io.Writer) error {
		archive := zip.NewWriter(w)
		if err := archive.AddFS(os.DirFS(folder)); err != nil {
			return err
		}
		return archive.Close()
	})
}

// Remove deletes what Put has stored at a target, if anything.
func (s *Store) Remove(ctx context.Context, target timeline.LoadSpec) error {
	if target.Type == localType {
		return os.RemoveAll(filepath.Dir(target.Path))
	}
	from, name, err := s.locate(ctx, target)
	if err == nil {
		err = from.remove(ctx, name)
	}
	if objects.Missing(err) {
		return nil
	}
	return err
}

// Identity is the same for stores that write to the same place through the same endpoint. It holds no secret.
func (s *Store) Identity() string {
	sum := sha256.Sum256([]byte(s.server.Options[RootOption] + " " + s.cloudLogin().Endpoint))
	return hex.EncodeToString(sum[:8])
}
