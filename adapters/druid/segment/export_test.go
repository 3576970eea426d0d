package segment

// OpenFiles opens a segment whose files are in memory.
func OpenFiles(name string, files map[string][]byte) (*Segment, error) {
	return open(name, func(s *Segment) {
		s.load(func(name string) ([]byte, bool) {
			data, ok := files[name]
			return data, ok
		})
	})
}
