package system

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/types"
)

// This file holds the functions that print a definition or a size.

func indexDefinition(s *Scope, a arguments) any {
	table, ok := keysOf(s.State).indexed[a.oid()]
	switch {
	case !ok:
		return nil
	case len(a) == 1 || a[1] == int64(0) && a[2] == false:
		return table.indexDefinition(table.qualifiedName())
	case a[1] == int64(0):
		return table.indexDefinition(s.shortName(table))
	}
	if position, columns := a[1].(int64), table.PrimaryKey.Columns; position > 0 && position <= int64(len(columns)) {
		return table.columnList(columns[position-1 : position])
	}
	return ""
}

func indexPosition(s *Scope, a arguments) any {
	table, ok := keysOf(s.State).indexed[a.oid()]
	if !ok {
		return nil
	}
	return orNull(slices.Index(table.PrimaryKey.Columns, int16(a[1].(int64))) + 1)
}

func constraintDefinition(s *Scope, a arguments) any {
	c, ok := keysOf(s.State).constraints[a.oid()]
	switch {
	case !ok:
		return nil
	case c.target == nil:
		return fmt.Sprintf("PRIMARY KEY (%s)", c.table.columnList(c.Columns))
	}
	return fmt.Sprintf("FOREIGN KEY (%s) REFERENCES %s(%s)",
		c.table.columnList(c.Columns), s.shortName(*c.target), c.target.columnList(c.References))
}

func functionResult(s *Scope, f *pgdef.Function) any {
	if f.ReturnsSet {
		return "SETOF " + s.formatType(f.Result, nil)
	}
	return s.formatType(f.Result, nil)
}

func (s *Scope) functionArguments(f *pgdef.Function, withDefaults bool) string {
	var parts []string
	for i, arg := range slices.Concat(f.Args, f.Out) {
		part := s.formatType(arg.Type, nil)
		if arg.Default != "" && withDefaults {
			part += " DEFAULT " + defaultLiteral(arg, part)
		}
		if arg.Name != "" {
			part = pgdef.QuoteIdent(arg.Name) + " " + part
		}
		switch {
		case i >= len(f.Args):
			part = "OUT " + part
		case f.Variadic && i == len(f.Args)-1:
			part = "VARIADIC " + part
		}
		parts = append(parts, part)
	}
	if !f.OrderedSet {
		return strings.Join(parts, ", ")
	}
	sorted := parts[len(parts)-1]
	if !f.Hypothetical {
		parts = parts[:len(parts)-1]
	}
	return strings.TrimSpace(strings.Join(parts, ", ") + " ORDER BY " + sorted)
}

func defaultLiteral(arg pgdef.Arg, typeName string) string {
	switch category := pgdef.TypeByOID(arg.Type).Category; {
	case arg.Default == pgdef.NullDefault:
		return "NULL::" + typeName
	case category == 'N' || category == 'B':
		return arg.Default
	}
	return "'" + arg.Default + "'::" + typeName
}

// prettySize uses the least unit in which the rounded size stays under 10240.
func prettySize(_ *Scope, a arguments) (any, error) {
	size, isNumeric := a[0].(types.Decimal)
	if !isNumeric {
		size = apd.New(a[0].(int64), 0)
	}
	exact, finite := new(big.Rat).SetString(size.Text('f'))
	if !finite {
		return size.Text('f') + " PB", nil
	}
	const limit = 10240
	bytes := new(big.Int).Quo(exact.Num(), exact.Denom())
	if bytes.CmpAbs(big.NewInt(limit)) < 0 {
		return size.Text('f') + " bytes", nil
	}
	var pretty string
	for i, unit := range []string{"kB", "MB", "GB", "TB", "PB"} {
		halves := new(big.Int).Rsh(new(big.Int).Abs(bytes), uint(10*i+9))
		rounded := halves.Rsh(halves.Add(halves, big.NewInt(1)), 1)
		if pretty = rounded.String() + " " + unit; rounded.Cmp(big.NewInt(limit)) < 0 {
			break
		}
	}
	if size.Negative {
		pretty = "-" + pretty
	}
	return pretty, nil
}
