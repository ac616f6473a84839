// Package image is a node's cache of container images, and pulls what it lacks.
//
// A layer is kept unpacked, by its digest, as a directory that an overlay can stack:
//
//	images/SCOPE-DIGEST   an image's layers and settings; its time is that of the last use
//	layers/SCOPE-DIGEST   a layer's files, and a record of their size
//	drafts                what is being unpacked or removed
//
// Each appears whole, by a rename, so the agent may be killed at any moment.
//
// The scope is an owner and their Unix ids, and nothing is shared between two scopes. To know a
// digest is no proof of the right to its content, as anyone's registry can serve a manifest that
// names it. And the files of a layer all belong to the ids that will run it, so that a job
// can read and change all of an image that was built for root, without being root.
// One copy for all owners was rejected: it needs ID-mapped mounts, which many nodes'
// kernels lack for overlays, and proof from a registry for each owner and layer.
package image
