package sqlfront

import (
	"cmp"
	"strconv"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/types"
)

// PostgreSQL's limits on modifiers.
const (
	maxSecondDigits  = 6
	maxStringLength  = 10 << 20
	maxNumericDigits = 1000
)

func builtIn(schema string) bool { return schema == "" || schema == pgdef.CatalogSchema }

func (b *binder) typeOf(n *pg.TypeName) (types.Type, error) {
	if n.Setof || n.PctType {
		return types.Type{}, b.unsupported(n.Location, "SETOF or %%TYPE in a type name")
	}
	schema, name, err := b.qualifiedName(n.Names, n.Location)
	if err != nil {
		return types.Type{}, err
	}
	def := pgdef.TypeByName(cmp.Or(schema, pgdef.CatalogSchema), name)
	if def == nil {
		if table, err := b.Catalog.Table(schema, name); err == nil && table != nil {
			return types.Type{}, b.unsupported(n.Location, `the row type of table "%s"`, name)
		}
		return types.Type{}, b.errorAt(n.Location, pgerrcode.UndefinedObject, `type "%s" does not exist`, dotted(schema, name))
	}
	// The only domains are information_schema's, which stand for their base types.
	t := types.Type{OID: cmp.Or(def.Base, def.OID), Mod: def.Mod}
	if n.ArrayBounds != nil {
		if t.OID = pgdef.TypeByOID(t.OID).Array; t.OID == 0 {
			return t, b.errorAt(n.Location, pgerrcode.UndefinedObject, `type "%s[]" does not exist`, dotted(schema, name))
		}
	}
	if err := b.checkSupported(t.OID, n.Location); err != nil || n.Typmods == nil {
		return t, err
	}
	if def.ModInput == 0 {
		return t, b.errorAt(n.Location, pgerrcode.SyntaxError, `type modifier is not allowed for type "%s"`, dotted(schema, name))
	}
	args, err := each(n.Typmods, b.modifierArgument)
	if err == nil {
		t.Mod, err = b.modifier(cmp.Or(t.OID.Elem(), t.OID), args)
	}
	return t, b.placed(n.Location, err)
}

func (b *binder) modifierArgument(node *pg.Node) (int, error) {
	var written string
	switch c, fields := node.GetAConst(), node.GetColumnRef().GetFields(); {
	case c.GetIval() != nil:
		written = strconv.Itoa(int(c.GetIval().Ival))
	case c.GetFval() != nil || c.GetSval() != nil || len(fields) == 1:
		written = c.GetFval().GetFval() + c.GetSval().GetSval() + lastName(fields)
	default:
		return 0, types.Errorf(pgerrcode.SyntaxError, "type modifiers must be simple constants or identifiers")
	}
	value, err := types.ParseText(b.Env, types.Int4.Type(), written)
	if err != nil {
		return 0, err
	}
	return int(value.(int64)), nil
}

func invalidModifier(format string, args ...any) (int32, error) {
	return 0, types.Errorf(pgerrcode.InvalidParameterValue, format, args...)
}

func (b *binder) modifier(oid types.OID, args []int) (int32, error) {
	switch {
	case oid == types.Numeric && len(args) <= 2:
		precision, scale := args[0], append(args, 0)[1]
		if precision < 1 || precision > maxNumericDigits {
			return invalidModifier("NUMERIC precision %d must be between 1 and %d", precision, maxNumericDigits)
		}
		if scale < -maxNumericDigits || scale > maxNumericDigits {
			return invalidModifier("NUMERIC scale %d must be between %d and %d", scale, -maxNumericDigits, maxNumericDigits)
		}
		return types.NumericOf(precision, scale).Mod, nil
	case oid == types.Interval && len(args) <= 2:
		return b.intervalModifier(args)
	case len(args) > 1:
		return invalidModifier("invalid type modifier")
	case oid != types.Varchar && oid != types.BPChar:
		return b.secondDigits(oid, args[0])
	case args[0] < 1 || args[0] > maxStringLength:
		return invalidModifier("length for type %s must be between 1 and %d", oid.Name(), maxStringLength)
	}
	return int32(args[0]) + 4, nil
}

// intervalModifier packs the mask of fields that the parser made, and the precision.
func (b *binder) intervalModifier(args []int) (int32, error) {
	const allFields, anyPrecision = 0x7fff, 0xffff
	switch fields := int32(args[0]); {
	case fields <= 0 || fields > allFields:
		return invalidModifier("invalid INTERVAL type modifier")
	case len(args) == 2:
		digits, err := b.secondDigits(types.Interval, args[1])
		return fields<<16 | digits, err
	case fields == allFields:
		return types.NoMod, nil
	default:
		return fields<<16 | anyPrecision, nil
	}
}

func (b *binder) secondDigits(oid types.OID, digits int) (int32, error) {
	if digits < 0 {
		return invalidModifier("precision %d of type %s must not be negative", digits, typeName(oid))
	}
	if digits > maxSecondDigits && b.Env.Notice != nil {
		b.Env.Notice(types.Errorf(pgerrcode.InvalidParameterValue,
			"precision %d of type %s reduced to maximum allowed, %d", digits, typeName(oid), maxSecondDigits))
	}
	return int32(min(digits, maxSecondDigits)), nil
}
