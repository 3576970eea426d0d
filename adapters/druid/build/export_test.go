package build

var ChunkSize = &chunkSize
