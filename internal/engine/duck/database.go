// Package duck is the engine's bridge to DuckDB's C interface. It runs SQL over
// Arrow readers and Go functions, and streams the result back as Arrow.
package duck

import (
	"errors"
	"fmt"
	"sync"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// Database is an in-memory DuckDB, to which files may be attached.
type Database struct {
	handle duckdb.Database
	idle   chan duckdb.Connection

	mu        sync.Mutex
	registrar duckdb.Connection
	functions map[string]string // the name of the scalar function for each result type
}

const idleConnections = 16

// Open starts a database with the settings, and then locks them.
func Open(settings [][2]string) (*Database, error) {
	var config duckdb.Config
	duckdb.CreateConfig(&config)
	defer duckdb.DestroyConfig(&config)
	for _, name := range []string{"autoinstall_known_extensions", "autoload_known_extensions"} {
		duckdb.SetConfig(config, name, "false")
	}
	// One failed statement must not take the database from all the others.
	duckdb.SetConfig(config, "disable_database_invalidation", "true")
	db := &Database{idle: make(chan duckdb.Connection, idleConnections), functions: map[string]string{}}
	var message string
	if duckdb.OpenExt("", &db.handle, config, &message) != duckdb.StateSuccess {
		return nil, fmt.Errorf("start the engine: %s", message)
	}
	err := db.configure(settings)
	if err != nil {
		db.Close()
		return nil, fmt.Errorf("configure the engine: %w", err)
	}
	return db, nil
}

func (db *Database) configure(settings [][2]string) (err error) {
	if db.registrar, err = db.connection(); err != nil {
		return err
	}
	script := ""
	for _, setting := range settings {
		script += "SET GLOBAL " + setting[0] + " = " + Quote(setting[1]) + ";"
	}
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	if duckdb.Query(db.registrar, script+"SET allowed_configs = ['max_streaming_buffer_size']; SET enable_external_access = false; SET lock_configuration = true", &result) != duckdb.StateSuccess {
		return errors.New(duckdb.ResultError(&result))
	}
	return registerScan(db.registrar)
}

// Close stops the database. Every Statement must be closed first.
func (db *Database) Close() {
	for len(db.idle) > 0 {
		conn := <-db.idle
		duckdb.Disconnect(&conn)
	}
	duckdb.Disconnect(&db.registrar)
	duckdb.Close(&db.handle)
}

// connection gives a connection for one statement: one with an open result takes no other.
func (db *Database) connection() (conn duckdb.Connection, err error) {
	select {
	case conn = <-db.idle:
		return conn, nil
	default:
	}
	if duckdb.Connect(db.handle, &conn) != duckdb.StateSuccess {
		return conn, errors.New("cannot connect to the engine")
	}
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	// The first row waits until this buffer is full, and each open cursor holds it.
	if duckdb.Query(conn, "SET max_streaming_buffer_size = '256KiB'", &result) != duckdb.StateSuccess {
		err = errors.New(duckdb.ResultError(&result))
		duckdb.Disconnect(&conn)
	}
	return conn, err
}

func (db *Database) release(conn duckdb.Connection) {
	select {
	case db.idle <- conn:
	default:
		duckdb.Disconnect(&conn)
	}
}
