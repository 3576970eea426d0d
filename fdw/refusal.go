package fdw

import (
	"errors"
	"fmt"
)

// Refusal says why a source does not take a piece of work, which then runs locally.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

// Refuse makes a Refusal.
func Refuse(format string, args ...any) error {
	return &Refusal{Reason: fmt.Sprintf(format, args...)}
}

// Refused returns the reason if err is a Refusal.
func Refused(err error) (reason string, ok bool) {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Reason, true
	}
	return "", false
}
