package cli

import (
	"runtime/debug"
	"testing"
)

func TestVersionNamesTheCommitOnlyWhereItIsKnown(t *testing.T) {
	const commit = "0123456789abcdef0123456789abcdef01234567"
	for _, c := range []struct{ build, module, revision, version, commit string }{
		{"go run of a file", "", "", "(devel)", ""},
		{"go run", "(devel)", "", "(devel)", ""},
		{"go build at a tag", "v1.2.3", commit, "v1.2.3", commit},
		{"go build with changes", "v1.2.3+dirty", commit, "v1.2.3+dirty", commit},
		{"go build with no tag", "v0.0.0-20260102030405-0123456789ab", commit, "v0.0.0-20260102030405-0123456789ab", commit},
		{"go install of a tag", "v1.2.3-rc.1", "", "v1.2.3-rc.1", ""},
		{"go install after a tag", "v1.2.4-0.20260102030405-0123456789ab", "", "v1.2.4-0.20260102030405-0123456789ab", commit[:12]},
	} {
		info := &debug.BuildInfo{Main: debug.Module{Version: c.module}}
		if c.revision != "" {
			info.Settings = []debug.BuildSetting{{Key: "vcs.revision", Value: c.revision}}
		}
		got := stampOf(info)
		if got.Version != c.version || got.Commit != c.commit {
			t.Errorf("%s: %q at %q, want %q at %q", c.build, got.Version, got.Commit, c.version, c.commit)
		}
	}
}
