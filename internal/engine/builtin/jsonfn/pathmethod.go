package jsonfn

import (
	"errors"
	"math"
	"strconv"

	"github.com/cockroachdb/apd/v3"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
	"github.com/pgweave/pgweave/fdw/types/jsonpath"
	"github.com/pgweave/pgweave/internal/engine/builtin/numbers"
)

// numberOf reads a JSON number, which was checked when its document was.
func numberOf(item jsonb.Value) types.Decimal {
	d, _ := types.ParseNumeric(item.Text)
	return d
}

// compute runs one of numeric's own functions.
func (s *search) compute(sig string, args ...types.Value) (jsonb.Value, error) {
	result, err := numbers.Kernels[sig].Call(s.site, args...)
	if failure, ok := errors.AsType[*types.Error](err); ok {
		return jsonb.Value{}, mismatch{failure}
	}
	return jsonb.NewNumber(result.(types.Decimal).Text('f')), nil
}

func (s *search) arithmetic(n *jsonpath.Node, item jsonb.Value) (jsonb.Value, error) {
	var sides [2][]jsonb.Value
	for i, arg := range n.Args {
		var err error
		if sides[i], err = s.operands(arg, item); err != nil {
			return item, err
		}
	}
	for _, side := range sides {
		if len(side) != 1 || side[0].Kind != jsonb.Number {
			return item, mismatchf(pgerrcode.SingletonSQLJSONItemRequired, "operand of jsonpath operator %s is not a single numeric value", n.Op)
		}
	}
	return s.compute(string(n.Op)+"(numeric,numeric)", numberOf(sides[0][0]), numberOf(sides[1][0]))
}

func (s *search) signed(n *jsonpath.Node, item jsonb.Value, out results) error {
	items, err := s.operands(n.Args[0], item)
	for i := 0; err == nil && i < len(items); i++ {
		switch {
		case items[i].Kind == jsonb.Number:
			if item, err = s.compute(n.Text+"(numeric)", numberOf(items[i])); err == nil {
				err = s.apply(n.Next, item, out)
			}
		case out != nil || n.Next != nil: // a test for existence passes over other items
			err = mismatchf(pgerrcode.SQLJSONNumberNotFound, "operand of unary jsonpath operator %s is not a numeric value", n.Text)
		}
	}
	return err
}

func (s *search) method(name string, item jsonb.Value) (jsonb.Value, error) {
	switch {
	case name == "type":
		return jsonb.NewString(item.Kind.String()), nil
	case name == "size" && item.Kind == jsonb.Array:
		return jsonb.NewNumber(strconv.Itoa(len(item.Elems))), nil
	case name == "size":
		return jsonb.NewNumber("1"), nil
	case item.Kind == jsonb.Number && (name == "abs" || name == "floor" || name == "ceiling"):
		return s.compute(name+"(numeric)", numberOf(item))
	}
	if item.IsScalar() && item.Kind != jsonb.Null {
		if result, ok := convert(name, item); ok {
			return result, nil
		}
	}
	return item, mismatchf(pgerrcode.NonNumericSQLJSONItem, "jsonpath item method .%s() cannot be applied to %.60s", name, item)
}

// convert reads a string, a number or a boolean as another type.
func convert(to string, item jsonb.Value) (jsonb.Value, bool) {
	text := item.Text
	switch to {
	case "string":
		return jsonb.NewString(text), true
	case "boolean":
		if item.Kind == jsonb.Number {
			n, err := types.ParseInt(types.Int4, text)
			return jsonb.NewBool(n != 0), err == nil
		}
		b, err := types.ParseBool(text)
		return jsonb.NewBool(b), err == nil
	case "integer", "bigint":
		if item.Kind == jsonb.Number {
			text = numbers.Round(numberOf(item)).Text('f')
		}
		n, err := types.ParseInt(map[string]types.OID{"integer": types.Int4, "bigint": types.Int8}[to], text)
		return jsonb.NewNumber(strconv.FormatInt(n, 10)), err == nil
	case "double":
		f, err := types.ParseFloat(types.Float8, text)
		if err != nil || math.IsInf(f, 0) || item.Kind == jsonb.Number {
			return item, err == nil && item.Kind == jsonb.Number
		}
		return convert("number", jsonb.NewString(strconv.FormatFloat(f, 'g', 15, 64)))
	case "number":
		if d, err := types.ParseNumeric(text); err == nil && d.Form == apd.Finite {
			return jsonb.NewNumber(d.Text('f')), true
		}
	}
	return item, false
}
