// Package settings holds a client's run-time parameters, which follow its transactions.
package settings

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// Settings are one client's. Functions reach them from the engine's goroutines, so
// they are safe for concurrent use.
type Settings struct {
	login Login

	mu sync.Mutex
	Mark
	atLogin *layer // what RESET goes back to
	atBegin *layer
	queried bool              // the transaction has run a query
	custom  map[string]bool   // the names with a dot that were ever set
	told    map[string]string // what the client was last sent
	toldOf  *layer
}

// Mark is the state that a savepoint returns to.
type Mark struct {
	current *layer
	kept    *layer // current without SET LOCAL
}

// layer is a value for every setting, by its name in lower case. It is never changed.
type layer struct {
	values  map[string]string
	env     types.Env
	binding string
}

func (l *layer) with(key, value string) (*layer, error) {
	if old, ok := l.values[key]; ok && old == value {
		return l, nil
	}
	v := maps.Clone(l.values)
	v[key] = value
	digits, _ := strconv.Atoi(v["extra_float_digits"])
	next := &layer{
		values: v,
		env: types.Env{
			Zone: l.env.Zone, DateStyle: v["datestyle"], IntervalStyle: v["intervalstyle"],
			ExtraFloatDigits: digits, ByteaEscape: v["bytea_output"] == "escape", DruidRead: v["pgweave.druid_read"],
		},
		binding: strings.Join([]string{v[currentUserKey], v[SearchPath], v["timezone"], v["datestyle"], v["intervalstyle"]}, "\x00"),
	}
	var err error
	if key == "timezone" {
		next.env.Zone, err = types.LoadZone(value)
	}
	return next, err
}

// New applies the parameters of a startup message, and those in its "options", over the server's defaults.
func New(login Login, defaults, parameters map[string]string) (*Settings, error) {
	boot := &layer{values: map[string]string{}, env: *types.DefaultEnv()}
	for key, d := range definitions {
		if !d.is(perTransaction) {
			boot.values[key] = d.boot
		}
	}
	maps.Copy(boot.values, defaults)
	s := &Settings{login: login, Mark: Mark{boot, boot}, atBegin: boot, custom: map[string]bool{}, told: map[string]string{}}
	if err := s.logIn(); err != nil {
		return nil, err
	}
	assignments, err := startupAssignments(parameters)
	if err != nil {
		return nil, err
	}
	for _, a := range assignments {
		if err := s.Set(a.name, a.value, false); err != nil {
			return nil, err
		}
	}
	s.Commit()
	s.atLogin = s.current
	return s, nil
}

var customName = regexp.MustCompile(`^[\pL_][\pL\d_$]*(\.[\pL_][\pL\d_$]*)+$`)

func unrecognized(name string) error {
	if slices.Contains(absent, strings.ToLower(name)) {
		return types.Unsupported(`the configuration parameter "%s"`, name)
	}
	return types.Errorf(pgerrcode.UndefinedObject, `unrecognized configuration parameter "%s"`, name)
}

func (s *Settings) settable(name string) (*definition, error) {
	key := strings.ToLower(name)
	d := definitions[key]
	switch {
	case d != nil && d.is(readOnly):
		return nil, types.Errorf(pgerrcode.CantChangeRuntimeParam, `parameter "%s" cannot be changed`, name)
	case d != nil:
		return d, nil
	case !strings.Contains(key, "."):
		return nil, unrecognized(name)
	case !customName.MatchString(key) || strings.HasPrefix(key, "pgweave."):
		return nil, types.Errorf(pgerrcode.InvalidName, `invalid configuration parameter name "%s"`, name)
	}
	s.custom[key] = true
	return &definition{name: key, kind: anyText}, nil
}

// Set changes a setting, until the end of the transaction if it is local.
func (s *Settings) Set(name, value string, local bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	d, err := s.settable(name)
	if err != nil {
		return err
	}
	key := strings.ToLower(name)
	if value, err = d.kind.parse(d.name, value, s.get(key)); err != nil {
		return err
	}
	if key == role || key == sessionAuthorization {
		return s.become(key, value, local)
	}
	if err := s.checkChange(d, value); err != nil {
		return err
	}
	return s.assign(key, value, local || d.is(perTransaction))
}

func (s *Settings) checkChange(d *definition, value string) error {
	old := s.get(strings.ToLower(d.name))
	switch {
	case d.is(pinned) && value != d.boot:
		return types.Unsupported("%s = '%s'", d.name, value)
	case !s.queried:
		return nil
	case d.name == TransactionIsolation && value != old:
		return types.Errorf(pgerrcode.ActiveSQLTransaction, "SET TRANSACTION ISOLATION LEVEL must be called before any query")
	case d.name == TransactionReadOnly && old == "on" && value == "off":
		return types.Errorf(pgerrcode.ActiveSQLTransaction, "transaction read-write mode must be set before any query")
	case d.name == TransactionDeferred:
		return types.Errorf(pgerrcode.ActiveSQLTransaction, "SET TRANSACTION [NOT] DEFERRABLE must be called before any query")
	}
	return nil
}

func (s *Settings) assign(key, value string, local bool) error {
	current, err := s.current.with(key, value)
	kept := s.kept
	switch {
	case err != nil || local:
	case kept == s.current:
		kept = current
	default:
		kept, err = kept.with(key, value)
	}
	if err == nil {
		s.Mark = Mark{current, kept}
	}
	return err
}

// Reset gives a setting the value that it had when the client connected.
func (s *Settings) Reset(name string, local bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	d, err := s.settable(name)
	if err != nil {
		return err
	}
	if d.is(perTransaction) {
		return types.Errorf(pgerrcode.FeatureNotSupported, `parameter "%s" cannot be reset`, name)
	}
	key := strings.ToLower(name)
	if key == role || key == sessionAuthorization {
		return s.resetIdentity(key, local)
	}
	return s.assign(key, s.atLogin.values[key], local)
}

// ResetAll is RESET ALL, which leaves the role and the transaction's own settings.
func (s *Settings) ResetAll() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.current.values {
		if d := definitions[key]; !slices.Contains(identityKeys, key) && (d == nil || !d.is(hidden|perTransaction)) {
			if err := s.assign(key, s.atLogin.values[key], false); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Settings) get(key string) string {
	if value, ok := s.current.values[key]; ok {
		return value
	}
	switch key {
	case TransactionIsolation, TransactionReadOnly, TransactionDeferred:
		return s.atBegin.values[defaultPrefix+key]
	}
	return ""
}

// Get reads one of the settings that this package names.
func (s *Settings) Get(key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.get(key)
}

// On reads a Boolean setting.
func (s *Settings) On(key string) bool { return s.Get(key) == "on" }

// Timeout reads a setting that is a length of time.
func (s *Settings) Timeout(key string) time.Duration {
	ms, _ := strconv.Atoi(s.Get(key))
	return time.Duration(ms) * time.Millisecond
}

// Show gives a setting's proper name and its value, as SHOW prints them.
func (s *Settings) Show(name string) (properName, value string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := strings.ToLower(name)
	if d := definitions[key]; d != nil {
		return d.name, d.kind.unit.show(s.get(key)), nil
	}
	if !s.custom[key] {
		return "", "", unrecognized(name)
	}
	return key, s.get(key), nil
}

// Env is the part of the settings that values depend on.
func (s *Settings) Env() types.Env {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current.env
}

// Binding changes with each setting that gives a name or a literal its meaning.
func (s *Settings) Binding() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current.binding
}

// NoteQuery fixes the isolation level for the rest of the transaction.
func (s *Settings) NoteQuery() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queried = true
}

// Save marks the present state.
func (s *Settings) Save() Mark {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Mark
}

// RollbackTo undoes the changes since a mark.
func (s *Settings) RollbackTo(mark Mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Mark = mark
}

// Commit ends a transaction: it drops the local values and keeps the others.
func (s *Settings) Commit() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current, s.atBegin, s.queried = s.kept, s.kept, false
}

// Report sends each setting that drivers track, if it changed since the last report.
func (s *Settings) Report(send func(name, value string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.toldOf == s.current {
		return
	}
	s.toldOf = s.current
	for _, key := range sortedKeys {
		if told, ok := s.told[key]; definitions[key].is(reported) && (!ok || told != s.get(key)) {
			s.told[key] = s.get(key)
			send(definitions[key].name, s.told[key])
		}
	}
}

var sortedKeys = slices.Sorted(maps.Keys(definitions))

// Rows lists the settings by the column names of pg_settings.
func (s *Settings) Rows() []map[string]types.Value {
	s.mu.Lock()
	defer s.mu.Unlock()
	var rows []map[string]types.Value
	for _, key := range sortedKeys {
		if d := definitions[key]; !d.is(hidden) {
			rows = append(rows, d.row(s.get(key), cmp.Or(s.atLogin.values[key], d.boot)))
		}
	}
	return rows
}

func (d *definition) row(value, atLogin string) map[string]types.Value {
	row := map[string]types.Value{
		"name": d.name, "setting": value, "vartype": d.kind.name, "context": "user", "source": "default",
		"boot_val": d.boot, "reset_val": atLogin, "pending_restart": false,
	}
	if d.is(readOnly) {
		row["context"] = "internal"
	}
	if value != atLogin {
		row["source"] = "session"
	} else if value != d.boot {
		row["source"] = "client"
	}
	if d.kind.unit != nil {
		row["unit"] = d.kind.unit.name
	}
	if d.kind.min != "" {
		row["min_val"], row["max_val"] = d.kind.min, d.kind.max
	}
	if d.kind.choices != nil {
		choices := make([]types.Value, len(d.kind.choices))
		for i, choice := range d.kind.choices {
			choices[i] = choice
		}
		row["enumvals"] = choices
	}
	return row
}

// Join makes one value of the arguments of SET. It calls quote for each one that
// stands for an identifier.
func Join(name string, args []string, quote func(string) string) (string, error) {
	d := cmp.Or(definitions[strings.ToLower(name)], &definition{})
	if len(args) > 1 && !d.is(list) {
		return "", types.Errorf(pgerrcode.InvalidParameterValue, "SET %s takes only one argument", name)
	}
	if d.is(quotedList) {
		for i, arg := range args {
			args[i] = quote(arg)
		}
	}
	return strings.Join(args, ", "), nil
}
