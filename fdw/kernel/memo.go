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
// keeps the text, so it must not outlive the batch.
func Memo[T any](parse func(string) (T, error)) func(string) (T, error) {
	var (
		known  bool
		last   string
		parsed T
		err    error
	)
	return func(text string) (T, error) {
		if !known || text != last {
			parsed, err = parse(text)
			known, last = true, text
		}
		return parsed, err
	}
}
