package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zip"

	"github.com/pgweave/pgweave/adapters/internal/objects"
	"github.com/pgweave/pgweave/fdw/types"
)

// member is one of a segment's files, in an archive or in a store.
type member struct {
	name string
	size int64
	open func() (io.ReadCloser, error)
}

// fetch copies a segment that cannot be mapped where it is into the cache.
func (s *Store) fetch(ctx context.Context, k key, into *files) (err error) {
	if k.spec.Type == localType {
		err = unzipLocal(ctx, k, into)
	} else {
		err = s.download(ctx, k, into)
	}
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	switch {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case corrupt || errors.Is(err, zip.ErrFormat) || errors.Is(err, zip.ErrChecksum) || errors.Is(err, zip.ErrAlgorithm):
		return damaged(k, err)
	case objects.Missing(err):
		return types.Errorf(pgerrcode.UndefinedFile, "Druid segment %s is missing: %v", k.id, err)
	}
	return objects.Explain(err, "read Druid segment %s", k.id)
}

func damaged(k key, cause any) error {
	return types.Errorf(pgerrcode.DataCorrupted, "Druid segment %s is damaged: %v", k.id, cause)
}

func unzipLocal(ctx context.Context, k key, into *files) error {
	archive, err := os.Open(k.spec.Path)
	if err != nil {
		return err
	}
	defer archive.Close()
	then, err := archive.Stat()
	if err != nil {
		return err
	}
	into.unchanged = func() bool {
		now, err := os.Stat(k.spec.Path)
		return err == nil && os.SameFile(now, then) && now.Size() == then.Size() && now.ModTime().Equal(then.ModTime())
	}
	return unzip(ctx, k, archive, then.Size(), into)
}

func (s *Store) download(ctx context.Context, k key, into *files) error {
	from, name, err := s.locate(ctx, k.spec)
	switch {
	case err != nil:
		return err
	case strings.HasSuffix(name, ".lz4"):
		return types.Errorf(pgerrcode.FeatureNotSupported, "Druid segment %s is packed with LZ4, which is not supported", k.id)
	case strings.HasSuffix(name, "/"):
		members, err := from.list(ctx, name)
		if err != nil {
			return err
		} else if len(members) == 0 {
			return fs.ErrNotExist
		}
		return copyMembers(ctx, k, members, into)
	}
	// An archive's table of contents is at its end.
	body, size, err := from.read(ctx, name)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := s.cache.take(size); err != nil {
		return err
	}
	defer s.server.Host.Spill.Release(size)
	archive, err := s.server.Host.TempFile()
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := copyExactly(ctx, archive, body, size); err != nil {
		return err
	}
	return unzip(ctx, k, archive, size, into)
}

func unzip(ctx context.Context, k key, archive io.ReaderAt, size int64, into *files) error {
	contents, err := zip.NewReader(archive, size)
	if err != nil {
		return err
	}
	var members []member
	for _, f := range contents.File {
		if f.Mode().IsRegular() {
			members = append(members, member{f.Name, int64(f.UncompressedSize64), f.Open})
		}
	}
	if err = copyMembers(ctx, k, members, into); errors.Is(err, io.ErrUnexpectedEOF) {
		return damaged(k, err)
	}
	return err
}

func copyMembers(ctx context.Context, k key, members []member, into *files) error {
	var size int64
	for _, m := range members {
		if size += m.size; m.size < 0 || size < 0 {
			return damaged(k, "a file has an impossible size")
		}
	}
	if err := into.reserve(size); err != nil {
		return err
	}
	for _, m := range members {
		if err := m.copyTo(ctx, filepath.Join(into.path, path.Base(m.name))); err != nil {
			return err
		}
	}
	return nil
}

func (m member) copyTo(ctx context.Context, target string) error {
	from, err := m.open()
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(copyExactly(ctx, to, from, m.size), to.Close())
}

// copyExactly reads to the end, which is where an archive checks its sum.
func copyExactly(ctx context.Context, to io.Writer, from io.Reader, size int64) error {
	copied, err := io.CopyBuffer(cancellable{ctx, to}, io.LimitReader(from, size+1), make([]byte, min(size+1, 256<<10)))
	if err == nil && copied != size {
		return io.ErrUnexpectedEOF
	}
	return err
}

type cancellable struct {
	ctx context.Context
	to  io.Writer
}

func (c cancellable) Write(data []byte) (int, error) {
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	return c.to.Write(data)
}
