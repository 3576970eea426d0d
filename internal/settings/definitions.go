package settings

import (
	"math"
	"strings"
)

// The PostgreSQL release that pgweave answers as.
const (
	ServerVersion    = "17.0"
	serverVersionNum = "170000"
)

// The settings that other packages act on.
const (
	ApplicationName      = "application_name"
	ClientMinMessages    = "client_min_messages"
	IdleInTransaction    = "idle_in_transaction_session_timeout"
	IdleSession          = "idle_session_timeout"
	Pushdown             = "pgweave.pushdown"
	SearchPath           = "search_path"
	MaxConnections       = "max_connections"
	StatementTimeout     = "statement_timeout"
	TransactionIsolation = "transaction_isolation"
	TransactionReadOnly  = "transaction_read_only"
	TransactionDeferred  = "transaction_deferrable"

	role                 = "role"
	sessionAuthorization = "session_authorization"
	defaultPrefix        = "default_"
)

// The isolation levels that are more than pgweave's default.
const (
	RepeatableRead = "repeatable read"
	Serializable   = "serializable"
)

type flag uint8

const (
	reported       flag = 1 << iota // by ParameterStatus
	list                            // SET takes several values
	quotedList                      // and they are identifiers
	readOnly                        // for every client
	pinned                          // PostgreSQL has other values, which pgweave cannot honour
	perTransaction                  // starts each transaction as its default_ twin
	hidden                          // from SHOW ALL, pg_settings and RESET ALL
)

type definition struct {
	name, boot string
	kind       kind
	flags      flag
}

func (d *definition) is(f flag) bool { return d.flags&f != 0 }

var (
	isolation = enum(Serializable, RepeatableRead, "read committed", "read uncommitted")
	timeout   = integer(0, math.MaxInt32, milliseconds)
	count     = integer(0, math.MaxInt32, nil)
	cost      = fraction(0, math.MaxFloat64)
	logLevel  = enum("debug5", "debug4", "debug3", "debug2", "debug1", "log", "notice", "warning", "error").
			alias("debug", "debug2").alias("info", "info")
)

var definitions = index([]definition{
	{ApplicationName, "", text(applicationName), reported},
	{"bytea_output", "hex", enum("escape", "hex"), 0},
	{"client_encoding", "UTF8", text(clientEncoding), reported},
	{ClientMinMessages, "notice", logLevel, 0},
	{"DateStyle", "ISO, MDY", text(dateStyle), reported | list},
	{"default_transaction_deferrable", "off", boolean, 0},
	{"default_transaction_isolation", "read committed", isolation, 0},
	{"default_transaction_read_only", "off", boolean, reported},
	{"extra_float_digits", "1", integer(-15, 3, nil), 0},
	{IdleInTransaction, "0", timeout, 0},
	{IdleSession, "0", timeout, 0},
	{"IntervalStyle", "postgres", enum("postgres", "postgres_verbose", "sql_standard", "iso_8601"), reported},
	{"pgweave.druid_read", "auto", enum("auto", "broker", "segments"), 0},
	{Pushdown, "on", boolean, 0},
	{role, "none", anyText, hidden},
	{SearchPath, `"$user", public`, text(nameList), list | quotedList},
	{sessionAuthorization, "", anyText, reported | hidden},
	{StatementTimeout, "0", timeout, 0},
	{"TimeZone", "UTC", text(timeZone), reported},
	{TransactionDeferred, "off", boolean, perTransaction},
	{TransactionIsolation, "read committed", isolation, perTransaction},
	{TransactionReadOnly, "off", boolean, perTransaction},

	{"array_nulls", "on", boolean, pinned},
	{"backslash_quote", "safe_encoding", enum("safe_encoding", "on", "off"), pinned},
	{"default_table_access_method", "heap", anyText, pinned},
	{"default_tablespace", "", anyText, pinned},
	{"default_with_oids", "off", boolean, pinned | hidden},
	{"lc_messages", "C.UTF-8", text(locale), 0},
	{"lc_monetary", "C.UTF-8", text(locale), 0},
	{"lc_numeric", "C.UTF-8", text(locale), 0},
	{"lc_time", "C.UTF-8", text(locale), 0},
	{"password_encryption", "scram-sha-256", enum("md5", "scram-sha-256"), pinned},
	{"quote_all_identifiers", "off", boolean, pinned},
	{"ssl_renegotiation_limit", "0", integer(0, 0, nil), hidden},
	{"standard_conforming_strings", "on", boolean, reported | pinned},
	{"timezone_abbreviations", "Default", anyText, pinned},
	{"transaction_timeout", "0", timeout, pinned},
	{"transform_null_equals", "off", boolean, pinned},

	// These tune parts of PostgreSQL that pgweave lacks, and never change an answer.
	{"check_function_bodies", "on", boolean, 0},
	{"cpu_index_tuple_cost", "0.005", cost, 0},
	{"cpu_operator_cost", "0.0025", cost, 0},
	{"cpu_tuple_cost", "0.01", cost, 0},
	{"cursor_tuple_fraction", "0.1", fraction(0, 1), 0},
	{"default_statistics_target", "100", integer(1, 10000, nil), 0},
	{"effective_cache_size", "524288", integer(1, math.MaxInt32, blocks), 0},
	{"enable_async_append", "on", boolean, 0},
	{"enable_bitmapscan", "on", boolean, 0},
	{"enable_gathermerge", "on", boolean, 0},
	{"enable_group_by_reordering", "on", boolean, 0},
	{"enable_hashagg", "on", boolean, 0},
	{"enable_hashjoin", "on", boolean, 0},
	{"enable_incremental_sort", "on", boolean, 0},
	{"enable_indexonlyscan", "on", boolean, 0},
	{"enable_indexscan", "on", boolean, 0},
	{"enable_material", "on", boolean, 0},
	{"enable_memoize", "on", boolean, 0},
	{"enable_mergejoin", "on", boolean, 0},
	{"enable_nestloop", "on", boolean, 0},
	{"enable_parallel_append", "on", boolean, 0},
	{"enable_parallel_hash", "on", boolean, 0},
	{"enable_partition_pruning", "on", boolean, 0},
	{"enable_partitionwise_aggregate", "off", boolean, 0},
	{"enable_partitionwise_join", "off", boolean, 0},
	{"enable_presorted_aggregate", "on", boolean, 0},
	{"enable_seqscan", "on", boolean, 0},
	{"enable_sort", "on", boolean, 0},
	{"enable_tidscan", "on", boolean, 0},
	{"escape_string_warning", "on", boolean, 0},
	{"from_collapse_limit", "8", integer(1, math.MaxInt32, nil), 0},
	{"geqo", "on", boolean, 0},
	{"hash_mem_multiplier", "2", fraction(1, 1000), 0},
	{"jit", "on", boolean, 0},
	{"join_collapse_limit", "8", integer(1, math.MaxInt32, nil), 0},
	{"lock_timeout", "0", timeout, 0},
	{"maintenance_work_mem", "65536", integer(64, math.MaxInt32, kilobytes), 0},
	{"max_parallel_workers", "8", integer(0, 1024, nil), 0},
	{"max_parallel_workers_per_gather", "2", integer(0, 1024, nil), 0},
	{"parallel_setup_cost", "1000", cost, 0},
	{"parallel_tuple_cost", "0.1", cost, 0},
	{"plan_cache_mode", "auto", enum("auto", "force_generic_plan", "force_custom_plan"), 0},
	{"random_page_cost", "4", cost, 0},
	{"row_security", "on", boolean, 0},
	{"seq_page_cost", "1", cost, 0},
	{"synchronize_seqscans", "on", boolean, 0},
	{"synchronous_commit", "on", enum("local", "remote_write", "remote_apply", "on", "off").alias("true", "on").alias("false", "off"), 0},
	{"temp_buffers", "1024", integer(100, math.MaxInt32/2, blocks), 0},
	{"work_mem", "4096", integer(64, math.MaxInt32, kilobytes), 0},
	{"xmlbinary", "base64", enum("base64", "hex"), 0},
	{"xmloption", "content", enum("content", "document"), 0},

	{"block_size", "8192", integer(8192, 8192, nil), readOnly},
	{"in_hot_standby", "off", boolean, readOnly | reported},
	{"integer_datetimes", "on", boolean, readOnly | reported},
	{isSuperuser, "on", boolean, readOnly | reported | hidden},
	{MaxConnections, "0", count, readOnly},
	{"max_function_args", "100", integer(100, 100, nil), readOnly},
	{"max_identifier_length", "63", integer(63, 63, nil), readOnly},
	{"max_index_keys", "32", integer(32, 32, nil), readOnly},
	{"max_prepared_transactions", "0", count, readOnly},
	{"scram_iterations", "4096", integer(1, math.MaxInt32, nil), pinned | reported},
	{"server_encoding", "UTF8", anyText, readOnly | reported},
	{"server_version", ServerVersion, anyText, readOnly | reported},
	{"server_version_num", serverVersionNum, count, readOnly},
	{"ssl", "on", boolean, readOnly},
})

func index(all []definition) map[string]*definition {
	byKey := make(map[string]*definition, len(all))
	for i := range all {
		byKey[strings.ToLower(all[i].name)] = &all[i]
	}
	return byKey
}
