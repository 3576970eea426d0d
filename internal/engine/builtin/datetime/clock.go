package datetime

import (
	"time"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func defineClock(t kernel.Table) {
	t.Define("now transaction_timestamp", niladic(func(env *types.Env) types.Value { return env.TransactionStart }), "")
	t.Define("statement_timestamp", niladic(func(env *types.Env) types.Value { return env.StatementStart }), "")
	t.Define("clock_timestamp", niladic(func(*types.Env) types.Value { return types.Micros(time.Now().UnixMicro()) }), "")
	t.Define("timeofday", niladic(func(env *types.Env) types.Value {
		return time.Now().In(env.Zone).Format("Mon Jan 02 15:04:05.000000 2006 MST")
	}), "")
	t.Define("pg_sleep", kernel.At1(sleep), "float8")
	t.Define("pg_sleep_for", kernel.At1(func(site *kernel.Site, s types.Span) (string, error) {
		until, err := addSpan(types.Micros(time.Now().UnixMicro()), s, site.Env.Zone)
		if err != nil {
			return "", err
		}
		return sleepUntil(site, until)
	}), "interval")
	t.Define("pg_sleep_until", kernel.At1(sleepUntil), "timestamptz")
}

func niladic(f func(*types.Env) types.Value) kernel.Kernel {
	return kernel.Strict(func(site *kernel.Site, _ []types.Value) (types.Value, error) { return f(site.Env), nil })
}

func sleepUntil(site *kernel.Site, until types.Micros) (string, error) {
	return sleep(site, (float64(until)-float64(time.Now().UnixMicro()))/1e6)
}

func sleep(site *kernel.Site, seconds float64) (string, error) {
	const longest = 1 << 32 // seconds that a Duration surely holds
	if seconds > 0 {
		select {
		case <-site.Done:
		case <-time.After(time.Duration(min(seconds, longest) * float64(time.Second))):
		}
	}
	return "", site.Cancelled()
}
