package cli

import (
	"regexp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/cli/cmdline"
	"github.com/berth/berth/internal/cli/session"
)

// stamp is what the Go toolchain recorded about this program. Nothing is set
// by linker flags, so no kind of build can claim a version that its source lacks.
type stamp struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// pseudoVersion matches the version that Go gives to a commit with no tag.
var pseudoVersion = regexp.MustCompile(`[-.]\d{14}-([0-9a-f]{12})(\+dirty)?$`)

func stampOf(info *debug.BuildInfo) stamp {
	s := stamp{Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info == nil {
		return s
	}
	if info.Main.Version != "" {
		s.Version = info.Main.Version
	}
	// A module that go install fetched has no repository, so only its version can name the commit.
	groups := pseudoVersion.FindStringSubmatch(s.Version)
	if groups != nil {
		s.Commit = groups[1]
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			s.Commit = setting.Value
		}
	}
	return s
}

func ownStamp() stamp {
	info, _ := debug.ReadBuildInfo()
	return stampOf(info)
}

func version() string { return ownStamp().Version }

func (s stamp) String() string {
	text := "berth " + s.Version + " " + s.Go + " " + s.Platform
	if s.Commit != "" {
		text += " commit " + s.Commit
	}
	return text
}

func versionCommand(sess *session.Session) *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print Berth's version and commit", Args: cmdline.ArgsBetween(0, 0)}
	format := cmdline.AddFormatFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		if format.IsJSON() {
			return sess.Stdout.JSON(ownStamp())
		}
		sess.Stdout.Linef("%s", ownStamp().String())
		return nil
	}
	return cmd
}
