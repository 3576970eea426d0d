package folder

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/pgweave/pgweave/adapters/internal/objects"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

type store struct {
	reporter
	bucket    *blob.Bucket
	transport *http.Transport
}

func (s *store) List(ctx context.Context, start string) (entries []Entry, _ error) {
	prefix := start
	if start == "." {
		prefix = ""
	}
	for list := s.bucket.List(&blob.ListOptions{Prefix: prefix}); ; {
		object, err := list.Next(ctx)
		if err == io.EOF { //nolint:errorlint // a wrapped one is a lost connection
			return entries, nil
		} else if err != nil {
			return nil, s.explain(err, "list", start)
		}
		entry := Entry{Name: object.Key, Size: object.Size, Modified: object.ModTime}
		if entry.Name == start && entry.Size > 0 { // some tools mark a folder with an empty object
			return []Entry{entry}, nil
		}
		below := strings.Split(strings.TrimPrefix(entry.Name, prefix), "/")
		if Within(entry.Name, start) && !strings.HasSuffix(entry.Name, "/") && !slices.ContainsFunc(below, hidden) {
			entries = append(entries, entry)
		}
	}
}

func (s *store) Open(ctx context.Context, name string) (File, error) {
	attributes, err := s.bucket.Attributes(ctx, name)
	if err != nil {
		return nil, s.explain(err, "open", name)
	}
	return &object{store: s, ctx: ctx, name: name, size: attributes.Size, modified: attributes.ModTime}, nil
}

func (s *store) Close() {
	s.bucket.Close()
	s.transport.CloseIdleConnections()
}

// object makes one request for a run of Reads, and one for each ReadAt.
type object struct {
	*store
	ctx          context.Context
	name         string
	size, offset int64
	modified     time.Time
	stream       *blob.Reader
}

func (o *object) request(offset, length int64) (*blob.Reader, error) {
	reader, err := o.bucket.NewRangeReader(o.ctx, o.name, offset, length, nil)
	if err == nil && (reader.Size() != o.size || reader.ModTime().Unix() != o.modified.Unix()) {
		reader.Close()
		return nil, o.changed(o.name)
	}
	return reader, o.explain(err, "read", o.name)
}

func (o *object) Read(data []byte) (n int, err error) {
	if o.offset >= o.size {
		return 0, io.EOF
	}
	if o.stream == nil {
		if o.stream, err = o.request(o.offset, -1); err != nil {
			return 0, err
		}
	}
	n, err = o.stream.Read(data)
	if o.offset += int64(n); errors.Is(err, io.EOF) && o.offset < o.size {
		err = io.ErrUnexpectedEOF
	}
	return n, o.explain(err, "read", o.name)
}

func (o *object) ReadAt(data []byte, offset int64) (int, error) {
	length := min(int64(len(data)), o.size-offset)
	if length <= 0 {
		return 0, io.EOF
	}
	reader, err := o.request(offset, length)
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	n, err := io.ReadFull(reader, data[:length])
	if err == nil && n < len(data) {
		err = io.EOF
	}
	return n, o.explain(err, "read", o.name)
}

func (o *object) Seek(offset int64, whence int) (int64, error) {
	o.offset = offset + [...]int64{io.SeekCurrent: o.offset, io.SeekEnd: o.size}[whence]
	return o.offset, o.Close()
}

func (o *object) Close() (err error) {
	if o.stream != nil {
		err, o.stream = o.stream.Close(), nil
	}
	return err
}

// storeChange leaves the upload of its first file unfinished until Commit. Other files go
// to hidden keys, and are copied then.
type storeChange struct {
	*store
	uploading context.Context
	abort     context.CancelFunc
	stage     string
	uploads   []*blob.Writer
	created   []string
	removed   map[string]bool
}

func (s *store) Change() Change {
	c := &storeChange{store: s, stage: stagePrefix + rand.Text(), removed: map[string]bool{}}
	c.uploading, c.abort = context.WithCancel(context.Background())
	return c
}

// partBytes is the size of an upload's parts, of which S3 takes 10,000.
const partBytes = 8 << 20

func (c *storeChange) Create(_ context.Context, name string) (io.WriteCloser, error) {
	key, first := name, len(c.created) == 0
	if !first {
		key = path.Join(c.stage, name)
	}
	upload, err := c.bucket.NewWriter(c.uploading, key, &blob.WriterOptions{
		BufferSize: partBytes, MaxConcurrency: 2, ContentType: "application/octet-stream", IfNotExist: first && !c.removed[name],
	})
	if err != nil {
		return nil, c.explain(err, "create", name)
	}
	at := len(c.uploads)
	c.uploads, c.created = append(c.uploads, upload), append(c.created, name)
	return explainedWriter{c.reporter, name, upload, func() error {
		if first {
			return nil
		}
		return c.finish(at)
	}}, nil
}

func (c *storeChange) finish(upload int) (err error) {
	if c.uploads[upload] != nil {
		err, c.uploads[upload] = c.uploads[upload].Close(), nil
	}
	if gcerrors.Code(err) == gcerrors.FailedPrecondition {
		return c.changed(c.created[upload])
	}
	return err
}

func (c *storeChange) Rewrite(_ context.Context, old Entry) (io.WriteCloser, error) {
	return nil, types.Unsupported("adding rows to object %q", old.Name).
		WithHint("Let the table's option path name a folder, which takes a new file for each write.")
}

func (c *storeChange) Remove(name string) { c.removed[name] = true }

func (c *storeChange) gone() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.removed)), func(name string) bool { return slices.Contains(c.created, name) })
}

func (c *storeChange) Obstacle() string {
	if len(c.created)+len(c.gone()) > 1 {
		return "It changes several objects, and an object store publishes one at a time."
	}
	return ""
}

func (c *storeChange) Commit(ctx context.Context, whole bool) error {
	if reason := c.Obstacle(); whole && reason != "" {
		return fdw.NotAtomic(string(c.reporter), reason)
	}
	defer context.AfterFunc(ctx, c.abort)()
	for i, name := range c.created {
		err := c.finish(i)
		if err == nil && i > 0 {
			err = c.bucket.Copy(ctx, name, path.Join(c.stage, name), nil)
		}
		if err != nil {
			return c.explain(err, "publish", name)
		}
	}
	for _, name := range c.gone() {
		if err := c.bucket.Delete(ctx, name); err != nil && !objects.Missing(err) {
			return c.explain(err, "remove", name)
		}
	}
	return nil
}

func (c *storeChange) Discard() {
	c.abort()
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	for i, name := range c.created {
		_ = c.finish(i)
		if i > 0 {
			_ = c.bucket.Delete(ctx, path.Join(c.stage, name))
		}
	}
}
