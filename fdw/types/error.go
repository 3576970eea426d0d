package types

import (
	"fmt"

	"github.com/jackc/pgerrcode"
)

// Error is an error or a notice as a client receives it.
type Error struct {
	Code     string // SQLSTATE
	Message  string
	Detail   string
	Hint     string
	Where    string // the context, such as a line of COPY data
	Position int32  // in characters of the statement, from 1; 0 for none
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error with a SQLSTATE from package pgerrcode.
func Errorf(code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Unsupported reports that the named feature is not implemented.
func Unsupported(format string, args ...any) *Error {
	return Errorf(pgerrcode.FeatureNotSupported, format+" is not supported", args...)
}

// WithHint returns a copy of e with a hint.
func (e *Error) WithHint(format string, args ...any) *Error {
	out := *e
	out.Hint = fmt.Sprintf(format, args...)
	return &out
}

// WithDetail returns a copy of e with a detail.
func (e *Error) WithDetail(format string, args ...any) *Error {
	out := *e
	out.Detail = fmt.Sprintf(format, args...)
	return &out
}
