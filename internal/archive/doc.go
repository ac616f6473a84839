// Package archive packs and unpacks the files that go to a job and come back from it.
//
// An upload is a gzipped tar archive, named by its SHA-256. It has no times and no owners,
// so the same files make the same archive. A download is a plain tar archive, with times:
// results are often large and compressed already.
//
// An archive of a directory starts with the entry "./", and one of a single file has only that
// file. Only directories, regular files and symbolic links are packed.
//
// Whoever made an archive is not trusted. Every write goes through an [os.Root], so no name
// and no link can lead it outside the target. Links themselves are kept as they are.
package archive
