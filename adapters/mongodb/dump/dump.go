// Package dump reads the folders that mongodump writes, with or without --gzip.
package dump

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgerrcode"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw/types"
)

// Folder holds one database's files, or a folder of them for each database.
type Folder string

func failure(err error) *types.Error {
	code := pgerrcode.IOError
	if errors.Is(err, os.ErrNotExist) {
		code = pgerrcode.UndefinedFile
	}
	return types.Errorf(code, "could not read the dump: %v", err)
}

// Database names the only database in the folder.
func (f Folder) Database() (string, error) {
	entries, err := os.ReadDir(string(f))
	if err != nil {
		return "", failure(err)
	}
	var databases []string
	for _, entry := range entries {
		if name, _ := splitName(entry.Name()); name != "" && name != "oplog" {
			whole, err := filepath.Abs(string(f))
			return filepath.Base(whole), err
		}
		if entry.IsDir() && entry.Name() != "admin" && entry.Name() != "config" {
			databases = append(databases, entry.Name())
		}
	}
	if len(databases) != 1 {
		return "", types.Errorf(pgerrcode.FDWSchemaNotFound, "the dump %s holds %d databases", f, len(databases)).
			WithHint("Name the folder of one database, which holds its .bson files.")
	}
	return databases[0], nil
}

// splitName gives the collection that a file belongs to, and whether it holds the documents.
func splitName(file string) (collection string, documents bool) {
	file = strings.TrimSuffix(file, ".gz")
	name, documents := strings.CutSuffix(file, ".bson")
	if !documents {
		if name = strings.TrimSuffix(file, ".metadata.json"); name == file {
			return "", false
		}
	}
	if plain, err := url.QueryUnescape(name); err == nil {
		name = plain
	}
	return name, documents
}

type files struct{ documents, metadata string }

func (f Folder) list(database string) (map[string]files, error) {
	dir := string(f)
	if nested := filepath.Join(dir, database); filepath.IsLocal(database) {
		if info, err := os.Stat(nested); err == nil && info.IsDir() {
			dir = nested
		}
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, failure(err)
	}
	all := map[string]files{}
	for _, entry := range entries {
		name, documents := splitName(entry.Name())
		if name == "" || strings.HasPrefix(name, "system.") {
			continue
		}
		found := all[name]
		if path := filepath.Join(dir, entry.Name()); documents {
			found.documents = path
		} else {
			found.metadata = path
		}
		all[name] = found
	}
	return all, nil
}

// Collections lists a database's collections, or with a name only that one.
func (f Folder) Collections(_ context.Context, database, name string) ([]schema.Collection, error) {
	all, err := f.list(database)
	var collections []schema.Collection
	for found, paths := range all {
		if name == "" || name == found {
			collections = append(collections, schema.NewCollection(schema.Namespace{Database: database, Collection: found}, definition(paths.metadata)))
		}
	}
	return collections, err
}

// definition is empty without readable metadata, which only adds a validator's fields.
func definition(path string) []byte {
	empty := []byte{5, 0, 0, 0, 0}
	file, err := open(path)
	if err != nil {
		return empty
	}
	defer file.Close()
	var doc bson.Raw
	if text, err := io.ReadAll(file.content); err != nil || bson.UnmarshalExtJSON(text, false, &doc) != nil {
		return empty
	}
	return doc
}

func (f Folder) find(namespace schema.Namespace) (path string, info os.FileInfo, err error) {
	all, err := f.list(namespace.Database)
	if err != nil {
		return "", nil, err
	}
	found := all[namespace.Collection]
	if found.documents == "" && found.metadata != "" {
		return "", nil, types.Unsupported("reading the view or time series %q from a dump", namespace.Collection)
	}
	if found.documents == "" {
		return "", nil, failure(fmt.Errorf("%s has no collection %q: %w", f, namespace.Collection, os.ErrNotExist))
	}
	if info, err = os.Stat(found.documents); err != nil {
		return "", nil, failure(err)
	}
	return found.documents, info, nil
}

// Version changes when a collection's file does.
func (f Folder) Version(_ context.Context, collection schema.Collection) (string, error) {
	_, info, err := f.find(collection.Namespace)
	if err != nil {
		return "", err
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano()), nil
}

// Documents guesses their number from the file's size.
func (f Folder) Documents(namespace schema.Namespace) float64 {
	const typicalDocument = 200
	if _, info, err := f.find(namespace); err == nil {
		return 1 + float64(info.Size())/typicalDocument
	}
	return 1
}

// Sample visits every document, since a file cannot be read at random.
func (f Folder) Sample(ctx context.Context, _ schema.Collection, table *schema.Table, _ int, visit func([]byte)) error {
	stream, err := f.Read(ctx, table)
	if err != nil {
		return err
	}
	return document.Each(stream, func(doc []byte) bool {
		visit(doc)
		return true
	})
}

// Read yields the documents of a table's collection.
func (f Folder) Read(ctx context.Context, table *schema.Table) (document.Stream, error) {
	if table.Pipeline != nil {
		return nil, types.Unsupported("a pipeline over a dump")
	}
	path, _, err := f.find(table.Namespace)
	if err != nil {
		return nil, err
	}
	file, err := open(path)
	if err != nil {
		return nil, failure(err)
	}
	return &stream{ctx: ctx, file: file}, nil
}

type openFile struct {
	*os.File
	content *bufio.Reader
}

func open(path string) (openFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return openFile{}, err
	}
	var content io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		if content, err = gzip.NewReader(file); err != nil {
			return openFile{}, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
		}
	}
	return openFile{file, bufio.NewReaderSize(content, 1<<16)}, nil
}

const (
	chunkBytes = 1 << 20
	// maxDocument is MongoDB's limit, with the room that it allows itself.
	maxDocument = 16<<20 + 16<<10
)

type stream struct {
	ctx    context.Context
	file   openFile
	buffer []byte
	read   int // documents so far
}

func (s *stream) Next() (document.Chunk, error) {
	chunk := document.Chunk{Bytes: s.buffer[:0]}
	if s.ctx.Err() != nil {
		return chunk, context.Cause(s.ctx)
	}
	for len(chunk.Bytes) < chunkBytes {
		header, err := s.file.content.Peek(4)
		if len(header) == 0 && errors.Is(err, io.EOF) {
			break
		}
		if s.read++; err == nil {
			err = s.readDocument(&chunk, document.Size(header))
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("the file ends within it")
		}
		if err != nil {
			return chunk, types.Errorf(pgerrcode.DataCorrupted, "could not read document %d of %s: %v", s.read, s.file.Name(), err)
		}
	}
	if s.buffer = chunk.Bytes; chunk.Count == 0 {
		return chunk, io.EOF
	}
	return chunk, nil
}

func (s *stream) readDocument(chunk *document.Chunk, size int) error {
	if size < 5 || size > maxDocument {
		return fmt.Errorf("it claims a size of %d bytes", size)
	}
	doc := chunk.Extend(size)
	if _, err := io.ReadFull(s.file.content, doc); err != nil {
		return err
	}
	return document.Check(document.Of(doc))
}

func (s *stream) Close() { s.file.Close() }
