package main

import (
	"os"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// releaseStartupCode unmaps the pages of the program's code, most of which only the start has run.
// They stay in the page cache, and those that are needed come back at their next use.
func releaseStartupCode() {
	program, _ := os.Executable()
	self, err := procfs.Self()
	if err != nil {
		return
	}
	mappings, _ := self.ProcMaps()
	for _, m := range mappings {
		if m.Pathname == program && m.Perms.Execute && !m.Perms.Write {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.StartAddr, m.EndAddr-m.StartAddr, unix.MADV_DONTNEED)
		}
	}
}
