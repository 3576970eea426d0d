package folder

import "golang.org/x/sys/unix"

// swap exchanges the entries of one name in two open folders, in one step.
func swap(one, other int, name string) error {
	return unix.Renameat2(one, name, other, name, unix.RENAME_EXCHANGE)
}
