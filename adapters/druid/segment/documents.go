package segment

// Documents is a column of nested JSON.
type Documents struct {
	raw    *blobs  // each row in Smile
	fields *fields // if the rows were left out
	member func(path string) *Member
}

func readDocuments(r *reader, side sides, p *part) *Documents {
	member := memberReader(*r, side, p)
	if _, ok := r.segment.entries[side.base+".__raw"]; !ok {
		return &Documents{fields: readFields(r, side, p), member: member}
	}
	return &Documents{raw: readBlobs(side, "__raw", p), member: member}
}

func readOldDocuments(r *reader) *Documents {
	r.version("a JSON column", 3, 5)
	side, p := readMetadata(r)
	return &Documents{raw: readBlobs(side, "__raw", p)}
}

func (c *Documents) rows() int {
	if c.raw != nil {
		return c.raw.length
	}
	return c.fields.length
}

// DocumentCursor reads a JSON column. It belongs to one goroutine at a time.
type DocumentCursor struct {
	raw    *blobCursor
	smile  smile
	fields *fieldCursor
}

// Cursor reads the values.
func (c *Documents) Cursor() *DocumentCursor {
	if c.raw != nil {
		return &DocumentCursor{raw: c.raw.cursor(), smile: smile{reader: reader{name: c.raw.data.name}}}
	}
	return &DocumentCursor{fields: c.fields.cursor()}
}

// Append adds a row's value to dst as the canonical text of jsonb. For null it adds nothing, and gives false.
func (c *DocumentCursor) Append(dst []byte, row int) ([]byte, bool) {
	start := len(dst)
	if c.fields != nil {
		dst = c.fields.append(dst, row)
	} else if stored := c.raw.at(row); len(stored) > 0 {
		dst = c.smile.document(dst, stored)
	}
	if len(dst) == start || string(dst[start:]) == "null" {
		return dst[:start], false
	}
	return dst, true
}

// Close hands the cursor's buffers to later cursors.
func (c *DocumentCursor) Close() { c.raw.close() }
