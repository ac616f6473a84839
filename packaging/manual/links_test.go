package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlocks   = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	links        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	headings     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../sdk/*/README.md") // only a bad pattern fails
	pages = append(pages, "../../README.md", "../../CHANGELOG.md", "../../sdk/README.md")
	err := filepath.WalkDir("../../docs", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			pages = append(pages, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range pages {
		for _, link := range links.FindAllStringSubmatch(prose(t, page), -1) {
			if !strings.Contains(link[1], "://") && !leadsSomewhere(t, page, link[1]) {
				t.Errorf("%s links to %s, which is not there", page, link[1])
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := prose(t, "../../README.md")
	pages, _ := filepath.Glob("../../docs/*/*.md") // only a bad pattern fails
	for _, page := range pages {
		link := "(" + strings.TrimPrefix(page, "../../") + ")"
		if !strings.Contains(readme, link) {
			t.Errorf("the README has no link %s; add the page to its tables", link)
		}
	}
}

func leadsSomewhere(t *testing.T, page, link string) bool {
	file, anchor, _ := strings.Cut(link, "#")
	if file != "" {
		page = filepath.Join(filepath.Dir(page), file)
	}
	if _, err := os.Stat(page); err != nil {
		return false
	}
	return anchor == "" || slices.ContainsFunc(headings.FindAllStringSubmatch(prose(t, page), -1), func(heading []string) bool {
		words := notInAnchors.ReplaceAllString(strings.ToLower(heading[1]), "")
		return strings.ReplaceAll(words, " ", "-") == anchor
	})
}

func prose(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlocks.ReplaceAllString(string(text), "")
}
