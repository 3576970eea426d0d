// Package folder lists, reads and changes the files under one root, which is a local
// folder or a prefix in an object store. Names are relative to the root, with slashes.
package folder

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/internal/dial"
	"github.com/pgweave/pgweave/adapters/internal/objects"
	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw/types"
)

// Root is safe for concurrent use. No name leads out of it.
type Root interface {
	// List gives the file of that name, or else the files under that folder at any
	// depth, without the hidden ones. It gives nil if there is neither.
	List(ctx context.Context, name string) ([]Entry, error)
	Open(ctx context.Context, name string) (File, error)
	Change() Change
	Close()
}

// Entry is a listed file, or with Err a file or a folder that cannot be read.
type Entry struct {
	Name     string
	Size     int64
	Modified time.Time
	Err      error
}

// File is one version of a file. ReadAt may be called concurrently.
type File interface {
	io.ReadSeekCloser
	io.ReaderAt
}

// Change is files to add and to remove. None of it shows before Commit.
type Change interface {
	// Create starts a file. It takes the place of an older one only if Remove named that.
	Create(ctx context.Context, name string) (io.WriteCloser, error)
	// Rewrite is Create in place of a file that must be unchanged at Commit.
	Rewrite(ctx context.Context, old Entry) (io.WriteCloser, error)
	Remove(name string)
	// Obstacle tells, as a sentence, why Commit would take more than one step. It is empty if it would not.
	Obstacle() string
	// Commit needs every file closed. If whole is set, it takes one step or fails.
	Commit(ctx context.Context, whole bool) error
	// Discard frees what the change holds, after Commit or in its place.
	Discard()
}

// Open does not use the disk or the network.
func Open(server string, address *url.URL, login objects.Login) (Root, error) {
	if address.Scheme == objects.LocalScheme {
		return &local{reporter(server), objects.Folder(address)}, nil
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext = dial.Server(server).Within(relational.ConnectTimeout)
	transport.MaxIdleConnsPerHost, transport.DisableCompression, login.Transport = transport.MaxIdleConns, true, transport
	bucket, err := objects.Open(context.Background(), address.String(), login)
	return &store{reporter(server), bucket, transport}, err
}

// stagePrefix starts the name of a folder for the files of a change.
const stagePrefix = ".pgweave-"

// hidden tells the names that tools give to their own files, such as _SUCCESS.
func hidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
}

// Within reports whether a name lies under a folder.
func Within(name, folder string) bool { return folder == "." || strings.HasPrefix(name, folder+"/") }

func commonFolder(names []string) string {
	folder := path.Dir(names[0])
	for _, name := range names {
		for !Within(name, folder) {
			folder = path.Dir(folder)
		}
	}
	return folder
}

// reporter is the name of the server, for errors.
type reporter string

func (r reporter) explain(err error, verb, name string) error {
	if err == io.EOF { //nolint:errorlint // a wrapped one is a lost connection
		return err
	}
	return objects.Explain(err, "%s %q on server %q", verb, name, string(r))
}

func (r reporter) changed(name string) error {
	return types.Errorf(pgerrcode.SerializationFailure, "%q on server %q was changed by someone else meanwhile", name, string(r))
}

// explainedWriter gives its errors as a client's.
type explainedWriter struct {
	reporter
	name   string
	to     io.Writer
	finish func() error
}

func (w explainedWriter) Write(data []byte) (int, error) {
	n, err := w.to.Write(data)
	return n, w.explain(err, "write", w.name)
}

func (w explainedWriter) Close() error { return w.explain(w.finish(), "write", w.name) }
