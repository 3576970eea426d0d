package engine

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"math"
	"math/rand/v2"

	"github.com/cockroachdb/apd/v3"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// The checks that lower puts around arguments which DuckDB would accept.
var (
	checkLimit       = check("check_limit")
	checkOffset      = check("check_offset")
	checkFrameOffset = check("check_frame_offset")
	checkBuckets     = check("check_buckets")
	checkPosition    = check("check_position")
)

// fixedPoint converts a numeric without rounding it. Its type leaves room for a sum of two.
var (
	fixedPoint     = check("fixed_point")
	fixedPointType = types.NumericOf(types.MaxDecimalDigits-1, 20)
)

func toFixedPoint(v types.Decimal) (types.Value, error) {
	fixed, err := types.ApplyMod(fixedPointType, v, false)
	if err != nil || v.Form != apd.Finite || v.Cmp(fixed.(types.Decimal)) != 0 {
		return nil, types.Unsupported("RANGE with an offset over a numeric that does not fit %s", fixedPointType)
	}
	return fixed, nil
}

func check(name string) *plan.Func {
	return &plan.Func{Sig: name + "(any)", Name: name, Volatility: plan.Immutable}
}

var syntaxKernels = kernel.Table{
	plan.NullIf.Sig: kernel.Lenient(func(site *kernel.Site, args []types.Value) (types.Value, error) {
		if args[0] != nil && args[1] != nil && types.Compare(site.Args[0], args[0], args[1]) == 0 {
			return nil, nil
		}
		return args[0], nil
	}),
	plan.Greatest.Sig:    extreme(1),
	plan.Least.Sig:       extreme(-1),
	plan.SampleRow.Sig:   kernel.At2(sampleRow),
	plan.SampleShare.Sig: kernel.Lenient(sampleShare),
	plan.RaiseMisfitError.Sig: kernel.Of1(func(message string) (types.Value, error) {
		return nil, types.Errorf(pgerrcode.DataException, "%s", message)
	}),
	plan.Raise.Sig: kernel.Of2(func(code, message string) (types.Value, error) { return nil, types.Errorf(code, "%s", message) }),

	fixedPoint.Sig:    kernel.Of1(toFixedPoint),
	checkLimit.Sig:    atLeast(0, pgerrcode.InvalidRowCountInLimitClause, "LIMIT must not be negative"),
	checkOffset.Sig:   atLeast(0, pgerrcode.InvalidRowCountInResultOffsetClause, "OFFSET must not be negative"),
	checkBuckets.Sig:  atLeast(1, pgerrcode.InvalidArgumentForNtileFunction, "argument of ntile must be greater than zero"),
	checkPosition.Sig: atLeast(1, pgerrcode.InvalidArgumentForNthValueFunction, "argument of nth_value must be greater than zero"),
	checkFrameOffset.Sig: kernel.Lenient(func(site *kernel.Site, args []types.Value) (types.Value, error) {
		if args[0] == nil {
			return nil, types.Errorf(pgerrcode.NullValueNotAllowedDataException, "frame offset must not be null")
		}
		if offset, ok := args[0].(float64); ok && math.IsNaN(offset) {
			return nil, types.Errorf(pgerrcode.InvalidPrecedingOrFollowingSize, "frame offset must not be NaN")
		} else if math.IsInf(offset, 1) {
			return nil, types.Unsupported("RANGE with an infinite offset")
		}
		zero, err := types.ParseText(site.Env, site.Args[0].Bare(), "0")
		if err == nil && types.Compare(site.Args[0], args[0], zero) < 0 {
			err = types.Errorf(pgerrcode.InvalidPrecedingOrFollowingSize, "frame offset must not be negative")
		}
		return args[0], err
	}),
}

func atLeast(least int64, code, message string) kernel.Kernel {
	return kernel.Of1(func(n int64) (int64, error) {
		if n < least {
			return 0, types.Errorf(code, "%s", message)
		}
		return n, nil
	})
}

func extreme(sign int) kernel.Kernel {
	return kernel.Lenient(func(site *kernel.Site, args []types.Value) (best types.Value, _ error) {
		for _, arg := range args {
			if arg != nil && (best == nil || sign*types.Compare(site.Result, arg, best) > 0) {
				best = arg
			}
		}
		return best, nil
	})
}

func sampleRow(site *kernel.Site, row types.Value, seed float64) (float64, error) {
	hash := fnv.New64a()
	hash.Write(types.AppendText(binary.BigEndian.AppendUint64(nil, math.Float64bits(seed)), site.Env, site.Args[0], row))
	return float64(rand.NewPCG(hash.Sum64(), 0).Uint64()>>11) / (1 << 53), nil
}

func sampleShare(_ *kernel.Site, args []types.Value) (types.Value, error) {
	switch percent, _ := args[0].(float64); {
	case args[0] == nil:
		return nil, types.Errorf(pgerrcode.InvalidTablesampleArgument, "TABLESAMPLE parameter cannot be null")
	case args[1] == nil:
		return nil, types.Errorf(pgerrcode.InvalidTablesampleRepeat, "TABLESAMPLE REPEATABLE parameter cannot be null")
	case percent >= 0 && percent <= 100:
		return percent / 100, nil
	}
	return nil, types.Errorf(pgerrcode.InvalidTablesampleArgument, "sample percentage must be between 0 and 100")
}

// sortKey gives bytes that DuckDB compares as PostgreSQL compares the value.
func sortKey(site *kernel.Site) (kernel.Func, error) {
	return func(args []kernel.Vector, out kernel.Vector, rows int) error {
		keys := out.(kernel.Typed[[]byte])
		text, isText := args[0].(kernel.Typed[string])
		var arena []byte
		for row := range rows {
			if args[0].IsNull(row) {
				continue
			}
			start := len(arena)
			if isText && site.Args[0].OID == types.Numeric {
				arena = types.AppendNumericKey(arena, text.At(row))
			} else {
				arena = types.AppendKey(arena, site.Args[0], args[0].Value(row))
			}
			keys.Put(row, arena[start:])
		}
		return nil
	}, nil
}

// memberOf is IN for a long list of constants, which DuckDB is slow to parse.
func memberOf(t types.Type, list []types.Value) kernel.Kernel {
	members := make(map[string]bool, len(list))
	var otherwise types.Value = false
	for _, v := range list {
		if v == nil {
			otherwise = nil
		} else {
			members[string(types.AppendKey(nil, t, v))] = true
		}
	}
	return kernel.Of1(func(v types.Value) (types.Value, error) {
		var scratch [32]byte
		if members[string(types.AppendKey(scratch[:0], t, v))] {
			return true, nil
		}
		return otherwise, nil
	})
}

// anyCompares is "x op ANY (array)".
func anyCompares(op plan.CompareOp) kernel.Kernel {
	return kernel.Lenient(func(site *kernel.Site, args []types.Value) (types.Value, error) {
		if args[1] == nil {
			return nil, nil
		}
		var key, other []byte
		if args[0] != nil {
			key = types.AppendKey(nil, site.Args[0], args[0])
		}
		var result types.Value = false
		for _, elem := range args[1].([]types.Value) {
			if args[0] == nil || elem == nil {
				result = nil
			} else if other = types.AppendKey(other[:0], site.Args[0], elem); op.Holds(bytes.Compare(key, other)) {
				return true, nil
			}
		}
		return result, nil
	})
}

func constantKernel(v types.Value) kernel.Kernel {
	return kernel.Lenient(func(*kernel.Site, []types.Value) (types.Value, error) { return v, nil })
}
