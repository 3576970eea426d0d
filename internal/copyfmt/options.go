// Package copyfmt reads and writes the text, CSV and binary formats of COPY.
package copyfmt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/settings"
	"github.com/pgweave/pgweave/wire"
)

const binarySignature = "PGCOPY\n\xff\r\n\x00"

// Option is one option of a COPY statement. It has a value, or names columns; a
// Value of "*" names them all.
type Option struct {
	Name, Value string
	Columns     []string
	Bare        bool // it was given without a value
}

// Format is how one COPY lays out its rows.
type Format struct {
	Binary  bool
	columns []wire.Column

	ignoreErrors, verbose               bool
	csv, header, matchHeader            bool
	delimiter, quote, escape            byte
	null                                string
	forceQuote, forceNotNull, forceNull []bool
}

var knownOptions = []string{
	"format", "delimiter", "null", "header", "quote", "escape", "force_quote", "force_not_null", "force_null", "encoding", "freeze",
	"on_error", "log_verbosity",
}

// NewFormat checks the options of a COPY of these columns, from the client or to it.
func NewFormat(options []Option, columns []wire.Column, from bool) (*Format, error) {
	given := map[string]Option{}
	for _, o := range options {
		switch _, repeated := given[o.Name]; {
		case repeated:
			return nil, types.Errorf(pgerrcode.SyntaxError, "conflicting or redundant options")
		case o.Name == "default":
			return nil, types.Unsupported("COPY %s", strings.ToUpper(o.Name))
		case !slices.Contains(knownOptions, o.Name):
			return nil, types.Errorf(pgerrcode.SyntaxError, `option "%s" not recognized`, o.Name)
		case o.Bare && o.Name != "header" && o.Name != "freeze":
			return nil, types.Errorf(pgerrcode.SyntaxError, "%s requires a parameter", o.Name)
		}
		given[o.Name] = o
	}
	f := &Format{columns: slices.Clone(columns), delimiter: '\t', null: `\N`}
	for _, step := range []func(map[string]Option, bool) error{f.setKind, f.setHeader, f.setCharacters, f.setForced, f.setOnError} {
		if err := step(given, from); err != nil {
			return nil, err
		}
	}
	return f, f.checkCharacters()
}

func (f *Format) setKind(given map[string]Option, from bool) error {
	switch kind := cmp.Or(given["format"].Value, "text"); kind {
	case "text":
	case "csv":
		f.csv, f.delimiter, f.quote, f.null = true, ',', '"', ""
	case "binary":
		f.Binary = true
	default:
		return badValue(`COPY format "%s" not recognized`, kind)
	}
	for i := range f.columns {
		f.columns[i].Binary = f.Binary
	}
	for _, name := range knownOptions {
		switch _, ok := given[name]; {
		case !ok:
		case f.Binary && (name == "delimiter" || name == "null"):
			return types.Errorf(pgerrcode.SyntaxError, "cannot specify %s in BINARY mode", strings.ToUpper(name))
		case !f.csv && (name == "quote" || name == "escape" || strings.HasPrefix(name, "force_")):
			return refused("COPY %s requires CSV mode", strings.ToUpper(name))
		case from && name == "force_quote":
			return refused("COPY FORCE_QUOTE cannot be used with COPY FROM")
		case !from && (name == "force_not_null" || name == "force_null" || name == "freeze"):
			return badValue("COPY %s cannot be used with COPY TO", strings.ToUpper(name))
		case name == "encoding":
			if _, err := settings.Encoding(given[name].Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *Format) setHeader(given map[string]Option, from bool) error {
	switch strings.ToLower(cmp.Or(given["header"].Value, "off")) {
	case "false", "off", "0":
		return nil
	case "true", "on", "1":
	case "match":
		if f.matchHeader = true; !from {
			return refused(`cannot use "match" with HEADER in COPY TO`)
		}
	default:
		return types.Errorf(pgerrcode.SyntaxError, `header requires a Boolean value or "match"`)
	}
	if f.header = true; f.Binary {
		return refused("cannot specify HEADER in BINARY mode")
	}
	return nil
}

func (f *Format) setCharacters(given map[string]Option, _ bool) error {
	for name, character := range map[string]*byte{"delimiter": &f.delimiter, "quote": &f.quote, "escape": &f.escape} {
		if o, ok := given[name]; ok {
			if len(o.Value) != 1 {
				return refused("COPY %s must be a single one-byte character", name)
			}
			*character = o.Value[0]
		}
	}
	f.escape = cmp.Or(f.escape, f.quote)
	if o, ok := given["null"]; ok {
		f.null = o.Value
	}
	return nil
}

func (f *Format) checkCharacters() error {
	switch {
	case f.delimiter == '\r' || f.delimiter == '\n':
		return badValue("COPY delimiter cannot be newline or carriage return")
	case strings.ContainsAny(f.null, "\r\n"):
		return badValue("COPY null representation cannot use newline or carriage return")
	case !f.csv && strings.IndexByte(`\.abcdefghijklmnopqrstuvwxyz0123456789`, f.delimiter) >= 0:
		return badValue(`COPY delimiter cannot be "%c"`, f.delimiter)
	case f.csv && f.delimiter == f.quote:
		return badValue("COPY delimiter and quote must be different")
	case strings.IndexByte(f.null, f.delimiter) >= 0:
		return badValue("COPY delimiter character must not appear in the NULL specification")
	case f.csv && strings.IndexByte(f.null, f.quote) >= 0:
		return badValue("CSV quote character must not appear in the NULL specification")
	}
	return nil
}

func (f *Format) setForced(given map[string]Option, _ bool) error {
	for name, forced := range map[string]*[]bool{"force_quote": &f.forceQuote, "force_not_null": &f.forceNotNull, "force_null": &f.forceNull} {
		*forced = slices.Repeat([]bool{given[name].Value == "*"}, len(f.columns))
		for _, column := range given[name].Columns {
			i := slices.IndexFunc(f.columns, func(c wire.Column) bool { return c.Name == column })
			if i < 0 {
				return types.Errorf(pgerrcode.InvalidColumnReference, `%s column "%s" not referenced by COPY`, strings.ToUpper(name), column)
			}
			(*forced)[i] = true
		}
	}
	return nil
}

func (f *Format) setOnError(given map[string]Option, from bool) error {
	action, verbosity := strings.ToLower(cmp.Or(given["on_error"].Value, "stop")), strings.ToLower(cmp.Or(given["log_verbosity"].Value, "default"))
	switch f.ignoreErrors, f.verbose = action == "ignore", verbosity == "verbose"; {
	case !from && given["on_error"].Name != "":
		return badValue("COPY ON_ERROR cannot be used with COPY TO")
	case !f.ignoreErrors && action != "stop":
		return badValue(`COPY ON_ERROR "%s" not recognized`, action)
	case !f.verbose && verbosity != "default":
		return badValue(`COPY LOG_VERBOSITY "%s" not recognized`, verbosity)
	case f.ignoreErrors && f.Binary:
		return types.Errorf(pgerrcode.SyntaxError, "only ON_ERROR STOP is allowed in BINARY mode")
	}
	return nil
}

func badValue(format string, args ...any) error {
	return types.Errorf(pgerrcode.InvalidParameterValue, format, args...)
}

func refused(format string, args ...any) error {
	return types.Errorf(pgerrcode.FeatureNotSupported, format, args...)
}
