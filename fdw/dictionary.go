package fdw

import "context"

type dictionariesKey struct{}

// WithDictionaries tells the queries opened under ctx that a text column may come as an
// Arrow dictionary with uint32 indexes. NULL is then a value of the dictionary, not of
// the indexes, and consecutive batches should share one dictionary.
func WithDictionaries(ctx context.Context) context.Context {
	return context.WithValue(ctx, dictionariesKey{}, true)
}

// TakesDictionaries reports whether ctx comes from WithDictionaries.
func TakesDictionaries(ctx context.Context) bool { return ctx.Value(dictionariesKey{}) != nil }
