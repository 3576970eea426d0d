package text

import (
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/numbers"
)

func defineSizes(t kernel.Table) {
	t.Define("pg_size_pretty", kernel.Of1(prettySize), "numeric")
	t.Define("pg_size_pretty", kernel.Of1(func(n int64) (string, error) { return prettySize(apd.New(n, 0)) }), "int8")
	t.Define("pg_size_bytes", kernel.At1(sizeInBytes), "text")
}

var sizeUnits = []string{"bytes", "kB", "MB", "GB", "TB", "PB"}

// prettySize picks the first unit in which the rounded size is below 10,240.
func prettySize(size types.Decimal) (string, error) {
	if size.Form != apd.Finite {
		return size.String() + " PB", nil
	}
	var integral, fraction apd.Decimal
	size.Modf(&integral, &fraction)
	bytes, limit := integral.Coeff.MathBigInt(), big.NewInt(10*1024)
	if bytes.Cmp(limit) < 0 {
		return size.Text('f') + " bytes", nil
	}
	for unit := 1; ; unit++ {
		rounded := new(big.Int).Rsh(bytes, uint(10*unit-1))
		rounded.Rsh(rounded.Add(rounded, big.NewInt(1)), 1)
		if rounded.Cmp(limit) < 0 || unit == len(sizeUnits)-1 {
			return rounded.Mul(rounded, big.NewInt(int64(size.Sign()))).String() + " " + sizeUnits[unit], nil
		}
	}
}

var sizeSyntax = regexp.MustCompile(`^(?s)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(.*?)\s*$`)

func sizeInBytes(site *kernel.Site, s string) (int64, error) {
	invalid := invalidParameter(`invalid size: "%s"`, s)
	match := sizeSyntax.FindStringSubmatch(s)
	if match == nil {
		return 0, invalid
	}
	number, err := types.ParseText(site.Env, types.Numeric.Type(), match[1])
	if err != nil {
		return 0, err
	}
	unit := slices.IndexFunc(sizeUnits, func(name string) bool { return strings.EqualFold(name, match[2]) })
	if unit < 0 && match[2] != "" && !strings.EqualFold(match[2], "B") {
		return 0, invalid.WithHint(`Valid units are "bytes", "B", "kB", "MB", "GB", "TB", and "PB".`)
	}
	bytes, err := numbers.Mul(number.(types.Decimal), apd.New(1<<(10*max(unit, 0)), 0))
	if err != nil {
		return 0, err
	}
	if n, err := numbers.Round(bytes).Int64(); err == nil {
		return n, nil
	}
	return 0, types.Errorf(pgerrcode.NumericValueOutOfRange, "bigint out of range")
}
