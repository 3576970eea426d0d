package kernel

// PerBatch builds a kernel anew for each batch of rows, so that it may keep state,
// such as a Memo or a buffer, without a lock.
func PerBatch(build func(*Site) Kernel) Kernel {
	return func(site *Site) (Func, error) {
		return func(args []Vector, out Vector, rows int) error {
			f, err := build(site)(site)
			if err != nil {
				return err
			}
			return f(args, out, rows)
		}, nil
	}
}

// Memo parses an argument only when it differs from that of the row before. It
// keeps the argument, so it must not outlive the batch.
func Memo[A comparable, T any](parse func(A) (T, error)) func(A) (T, error) {
	var (
		known  bool
		last   A
		parsed T
		err    error
	)
	return func(arg A) (T, error) {
		if !known || arg != last {
			parsed, err = parse(arg)
			known, last = true, arg
		}
		return parsed, err
	}
}
