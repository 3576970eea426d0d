package casts

import (
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func (c cast) fromJSONB() kernel.Kernel {
	switch {
	case c.from.OID != types.JSONB:
		return nil
	case c.to.OID == types.Bool:
		return lift(c, func(text string) (bool, error) { return text[0] == 't', c.requireKind(text, "boolean") })
	}
	return fromDecimal(c, func(text string) (types.Decimal, error) {
		if err := c.requireKind(text, "numeric"); err != nil {
			return nil, err
		}
		return types.StoredDecimal(text), nil
	})
}

func (c cast) requireKind(text, want string) error {
	kind := "numeric"
	switch text[0] {
	case 't', 'f':
		kind = "boolean"
	case 'n':
		kind = "null"
	case '"':
		kind = "string"
	case '[':
		kind = "array"
	case '{':
		kind = "object"
	}
	if kind != want {
		return types.Errorf(pgerrcode.InvalidParameterValue, "cannot cast jsonb %s to type %s", kind, c.to.OID.SQLName())
	}
	return nil
}
