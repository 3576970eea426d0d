// Package casts converts values between types, and fits them to modifiers.
package casts

import (
	"strconv"
	"strings"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

// Kernel converts from Site.Args[0] to Site.Result, between which PostgreSQL must
// have a cast. Only an explicit cast cuts a string that is too long.
func Kernel(explicit bool) kernel.Kernel {
	return func(site *kernel.Site) (kernel.Func, error) {
		return cast{env: site.Env, from: site.Args[0], to: site.Result, explicit: explicit}.kernel()(site)
	}
}

type cast struct {
	env      *types.Env
	from, to types.Type
	explicit bool
}

func (c cast) kernel() kernel.Kernel {
	if c.from.Layout() == types.LayoutArray && c.to.Layout() == types.LayoutArray {
		return c.elementwise()
	}
	if c.from.OID == c.to.OID && c.from.Layout() != types.LayoutString {
		return total(c, unchanged[types.Value])
	}
	for _, family := range []func() kernel.Kernel{c.betweenNumbers, c.betweenTimes, c.fromJSONB, c.specialText} {
		if k := family(); k != nil {
			return k
		}
	}
	return c.throughText()
}

func unchanged[T any](v T) T { return v }

// lift makes a kernel of a conversion, and applies the target's modifier after it.
func lift[A, R any](c cast, convert func(A) (R, error)) kernel.Kernel {
	if c.to.Mod < 0 {
		return kernel.Of1(convert)
	}
	return kernel.Of1(func(a A) (types.Value, error) {
		v, err := convert(a)
		if err != nil {
			return nil, err
		}
		return types.ApplyMod(c.to, v, c.explicit)
	})
}

// total is lift for a conversion that cannot fail.
func total[A, R any](c cast, convert func(A) R) kernel.Kernel {
	return lift(c, func(a A) (R, error) { return convert(a), nil })
}

// toString is total for a string type, whose modifier is applied without boxing.
func toString[A any](c cast, convert func(A) string) kernel.Kernel {
	switch {
	case c.to.OID == types.Name:
		return kernel.Total1(func(a A) string { return types.ClipName(convert(a)) })
	case c.to.Mod < 0:
		return kernel.Total1(convert)
	}
	return kernel.Of1(func(a A) (string, error) { return types.FitString(c.to, convert(a), c.explicit) })
}

func (c cast) elementwise() kernel.Kernel {
	return func(site *kernel.Site) (kernel.Func, error) {
		element := cast{env: c.env, from: c.from.Elem(), to: c.to.Elem(), explicit: c.explicit}
		element.to.Mod = c.to.Mod
		convert, err := element.kernel()(site)
		if err != nil {
			return nil, err
		}
		return kernel.Of1(func(elems []types.Value) ([]types.Value, error) {
			out := make(kernel.Values, len(elems))
			return out, convert([]kernel.Vector{kernel.Values(elems)}, out, len(elems))
		})(site)
	}
}

func isString(t types.OID) bool {
	return t == types.Text || t == types.Varchar || t == types.BPChar || t == types.Name
}

// specialText has the casts of strings that differ from printing and reading.
func (c cast) specialText() kernel.Kernel {
	switch from, to := c.from.OID, c.to.OID; {
	case from == types.BPChar && to != from && isString(to):
		return toString(c, func(s string) string {
			if to == types.Name {
				s = types.ClipName(s)
			}
			return strings.TrimRight(s, " ")
		})
	case from == types.Bool && isString(to) && to != types.Name:
		return toString(c, strconv.FormatBool)
	case (from == types.Text || from == types.Varchar) && to == types.RegClass && c.env.Names != nil:
		// Unlike regclass's input, this reads digits as a name too.
		return lift(c, func(name string) (int64, error) {
			object, err := c.env.Names.ObjectID(to, name)
			return int64(object), err
		})
	}
	return nil
}

func (c cast) throughText() kernel.Kernel {
	switch to := c.to.OID; {
	case isString(to):
		return c.printing()
	case c.from.Layout() != types.LayoutString:
		return func(*kernel.Site) (kernel.Func, error) {
			return nil, types.Unsupported("a cast from %s to %s", c.from.OID.SQLName(), to.SQLName())
		}
	case to == c.from.OID:
		return total(c, unchanged[string])
	case to.IsInteger():
		return lift(c, func(s string) (int64, error) { return types.ParseInt(to, s) })
	case isFloat(to):
		return lift(c, func(s string) (float64, error) { return types.ParseFloat(to, s) })
	}
	bare := c.to.Bare()
	return lift(c, func(s string) (types.Value, error) { return types.ParseText(c.env, bare, s) })
}

func (c cast) printing() kernel.Kernel {
	switch {
	case c.from.Layout() == types.LayoutString:
		return toString(c, unchanged[string])
	case c.from.OID.IsInteger():
		return toString(c, func(n int64) string { return strconv.FormatInt(n, 10) })
	}
	return toString(c, func(v types.Value) string { return types.FormatText(c.env, c.from, v) })
}
