package text

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/types"
)

func defineFormatting(t kernel.Table) {
	t.Define("||", kernel.At2(func(site *kernel.Site, a, b types.Value) (string, error) {
		return asText(site, 0, a) + asText(site, 1, b), nil
	}), "anynonarray,text", "text,anynonarray")
	t.Define("concat", kernel.Lenient(func(site *kernel.Site, args []types.Value) (types.Value, error) {
		return Join(site.Env, func(i int) types.Type { return site.Args[i] }, args, ""), nil
	}), "any")
	t.Define("concat_ws", kernel.Lenient(func(site *kernel.Site, args []types.Value) (types.Value, error) {
		if args[0] == nil {
			return nil, nil
		}
		return Join(site.Env, func(i int) types.Type { return site.Args[i+1] }, args[1:], args[0].(string)), nil
	}), "text,any")
	t.Define("format", kernel.Lenient(format), "text", "text,any")
	t.Define("quote_ident", kernel.Total1(pgdef.QuoteIdent), "text")
	for name, ifNull := range map[string]types.Value{"quote_literal": nil, "quote_nullable": "NULL"} {
		t.Define(name, kernel.Lenient(func(site *kernel.Site, args []types.Value) (types.Value, error) {
			if args[0] == nil {
				return ifNull, nil
			}
			return quoteLiteral(asText(site, 0, args[0])), nil
		}), "text", "anyelement")
	}
	for name, null := range map[string]bool{"num_nulls": true, "num_nonnulls": false} {
		t.Define(name, kernel.Lenient(func(_ *kernel.Site, args []types.Value) (types.Value, error) {
			var count int64
			for _, arg := range args {
				if (arg == nil) == null {
					count++
				}
			}
			return count, nil
		}), "any")
	}
	for name, base := range map[string]int{"to_bin": 2, "to_oct": 8, "to_hex": 16} {
		t.Define(name, kernel.Total1(func(n int64) string { return strconv.FormatUint(uint64(uint32(n)), base) }), "int4")
		t.Define(name, kernel.Total1(func(n int64) string { return strconv.FormatUint(uint64(n), base) }), "int8")
	}
}

// asText casts an argument to text, which for two types is not the same as printing it.
func asText(site *kernel.Site, arg int, v types.Value) string {
	switch site.Args[arg].OID {
	case types.Bool:
		return strconv.FormatBool(v.(bool))
	case types.BPChar:
		return unpadded(v.(string))
	}
	return types.FormatText(site.Env, site.Args[arg], v)
}

// Join prints the values that are not NULL, with a separator between them.
func Join(env *types.Env, typeOf func(int) types.Type, values []types.Value, separator string) string {
	var out []byte
	before := ""
	for i, v := range values {
		if v != nil {
			out, before = types.AppendText(append(out, before...), env, typeOf(i), v), separator
		}
	}
	return string(out)
}

var literalEscapes = strings.NewReplacer(`'`, `''`, `\`, `\\`)

func quoteLiteral(s string) string {
	quoted := "'" + literalEscapes.Replace(s) + "'"
	if strings.Contains(s, `\`) {
		return "E" + quoted
	}
	return quoted
}

// formatter reads the specifiers of format(): %[position$][-][width | *[position$]]type.
type formatter struct {
	site *kernel.Site
	args []types.Value
	rest string
	last int // the argument used last
}

var (
	errUnterminatedSpecifier = invalidParameter("unterminated format() type specifier").WithHint(`For a single "%%" use "%%%%".`)
	errNumberRange           = types.Errorf(pgerrcode.NumericValueOutOfRange, "number is out of range")
)

func format(site *kernel.Site, args []types.Value) (types.Value, error) {
	if args[0] == nil {
		return nil, nil
	}
	f := formatter{site: site, args: args, rest: args[0].(string)}
	var out strings.Builder
	for {
		plain, rest, found := strings.Cut(f.rest, "%")
		out.WriteString(plain)
		if f.rest = rest; !found {
			return out.String(), nil
		}
		if f.take("%") {
			out.WriteByte('%')
			continue
		}
		field, err := f.field()
		if err != nil {
			return nil, err
		}
		out.WriteString(field)
	}
}

func (f *formatter) take(prefix string) (found bool) {
	f.rest, found = strings.CutPrefix(f.rest, prefix)
	return found
}

// number reads digits, and gives -1 if there are none.
func (f *formatter) number() (int, error) {
	rest := strings.TrimLeft(f.rest, "0123456789")
	digits := f.rest[:len(f.rest)-len(rest)]
	if f.rest = rest; digits == "" {
		return -1, nil
	}
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return 0, errNumberRange
	}
	return int(n), nil
}

// position reads "n$", and gives 0 if that does not come next.
func (f *formatter) position() (int, error) {
	start := f.rest
	n, err := f.number()
	if n < 0 || err != nil || !f.take("$") {
		f.rest = start
		return 0, err
	}
	if n == 0 {
		return 0, invalidParameter("format specifies argument 0, but arguments are numbered from 1")
	}
	return n, nil
}

// argument prints the argument at a position, or the next for 0. It gives nil for NULL.
func (f *formatter) argument(position int) (types.Value, error) {
	if f.last++; position > 0 {
		f.last = position
	}
	switch {
	case f.last >= len(f.args):
		return nil, invalidParameter("too few arguments for format()")
	case f.args[f.last] == nil:
		return nil, nil
	}
	return types.FormatText(f.site.Env, f.site.Args[f.last], f.args[f.last]), nil
}

func (f *formatter) field() (string, error) {
	position, err := f.position()
	if err != nil {
		return "", err
	}
	alignLeft := strings.HasPrefix(f.rest, "-")
	f.rest = strings.TrimLeft(f.rest, "-")
	indirect, readWidth := f.take("*"), f.number
	if indirect {
		readWidth = f.position
	}
	width, err := readWidth()
	if err != nil {
		return "", err
	}
	kind, size := utf8.DecodeRuneInString(f.rest)
	if f.rest = f.rest[size:]; size == 0 {
		return "", errUnterminatedSpecifier
	}
	if !strings.ContainsRune("sIL", kind) {
		return "", invalidParameter(`unrecognized format() type specifier "%c"`, kind).WithHint(`For a single "%%" use "%%%%".`)
	}
	if indirect {
		if width, err = f.widthArgument(width); err != nil {
			return "", err
		}
		alignLeft, width = alignLeft || width < 0, max(width, -width)
	}
	s, err := f.converted(position, kind)
	switch {
	case err != nil || int64(width) <= Length(s):
		return s, err
	case width > math.MaxInt32:
		return "", errNumberRange
	}
	return pad(s, int64(width), " ", !alignLeft)
}

func (f *formatter) widthArgument(position int) (int, error) {
	v, err := f.argument(position)
	if v == nil {
		return 0, err
	}
	if v, err = types.ParseText(f.site.Env, types.Int4.Type(), v.(string)); err != nil {
		return 0, err
	}
	return int(v.(int64)), nil
}

func (f *formatter) converted(position int, kind rune) (string, error) {
	v, err := f.argument(position)
	s, present := v.(string)
	switch {
	case err != nil || kind == 's':
		return s, err
	case kind == 'L' && present:
		return quoteLiteral(s), nil
	case kind == 'L':
		return "NULL", nil
	case present:
		return pgdef.QuoteIdent(s), nil
	}
	return "", types.Errorf(pgerrcode.NullValueNotAllowedDataException, "null values cannot be formatted as an SQL identifier")
}
