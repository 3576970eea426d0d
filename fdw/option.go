package fdw

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// OneOf is the check of an Option that has a few values.
func OneOf(choices ...string) func(string) error {
	return func(value string) error {
		if !slices.Contains(choices, value) {
			return fmt.Errorf("it must be one of: %s", strings.Join(choices, ", "))
		}
		return nil
	}
}

// ParsedBy is the check of an Option that a function can read.
func ParsedBy[T any](parse func(string) (T, error)) func(string) error {
	return func(value string) error {
		_, err := parse(value)
		return err
	}
}

// CheckCount is the check of an Option that is a whole number.
func CheckCount(value string) error {
	if _, err := strconv.ParseUint(value, 10, 30); err != nil {
		return errors.New("it must be a whole number from 0 to 1073741823")
	}
	return nil
}
