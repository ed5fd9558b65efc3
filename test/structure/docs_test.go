package structure

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// files returns the text of the checkout's files that have one of the suffixes, by path.
func files(t *testing.T, suffixes ...string) map[string]string {
	t.Helper()
	root, found := os.DirFS("../.."), map[string]string{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if base := path.Base(name); (base == "node_modules" || base == ".git") && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() || !slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) }) {
			return err
		}
		text, err := fs.ReadFile(root, name)
		found[name] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestEveryTestThatTheDocsNameExists(t *testing.T) {
	var tests strings.Builder
	for _, text := range files(t, "_test.go") {
		tests.WriteString(text)
	}
	for page, text := range files(t, ".md") {
		for _, m := range regexp.MustCompile("`(Test\\w+)`").FindAllStringSubmatch(text, -1) {
			if !strings.Contains(tests.String(), "func "+m[1]+"(") {
				t.Errorf("%s names %s", page, m[1])
			}
		}
	}
}

// anchors returns the ids that GitHub gives a page's headings.
func anchors(text string) (ids []string) {
	text, seen := regexp.MustCompile("(?ms)^ *```.*?^ *```+$").ReplaceAllString(text, ""), map[string]int{}
	for _, m := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(text, -1) {
		id := strings.ReplaceAll(regexp.MustCompile(`[^\pL\pN_ -]|\]\(.*?\)`).ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-")
		if seen[id]++; seen[id] > 1 {
			id += fmt.Sprint("-", seen[id]-1)
		}
		ids = append(ids, id)
	}
	return ids
}

func TestAnchorsAreGitHubs(t *testing.T) {
	got := anchors("# Why `why`?\n```sh\n# a remark\n```\n## 第 1 步：解除隔离\n## Why why\n")
	if want := []string{"why-why", "第-1-步解除隔离", "why-why-1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// leadsSomewhere takes a path from the top of the checkout, and an anchor that may be empty or percent-encoded.
func leadsSomewhere(pages map[string]string, target, anchor string) bool {
	_, missing := os.Stat("../../" + target)
	anchor, garbled := url.PathUnescape(anchor)
	return missing == nil && garbled == nil && (anchor == "" || slices.Contains(anchors(pages[target]), anchor))
}

// links returns the path from the top of the checkout, and the anchor, of each of a page's links within the checkout.
func links(page, text string) (found [][2]string) {
	for _, m := range regexp.MustCompile(`\]\(([^):# ]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(text, -1) {
		target := page
		if m[1] != "" {
			target = path.Join(path.Dir(page), m[1])
		}
		found = append(found, [2]string{target, m[2]})
	}
	return found
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	pages := files(t, ".md")
	for page, text := range pages {
		for _, link := range links(page, text) {
			if !leadsSomewhere(pages, link[0], link[1]) {
				t.Errorf("%s links to %s#%s", page, link[0], link[1])
			}
		}
	}
}

func TestEveryPageThatTheCodeNamesExists(t *testing.T) {
	pages, mention := files(t, ".md"), regexp.MustCompile(`(?:^|[^\w/]|\.\./)(docs/[\w/.-]+\.md)(?:#([\pL\pN_-]+))?`)
	for name, text := range files(t, ".go", ".proto", ".yaml", ".yml", ".tpl", ".txt", ".json", ".js", ".html", ".po", ".sh", ".service", "file") {
		for line := range strings.Lines(text) {
			if !strings.Contains(line, "docs/") {
				continue
			}
			for _, m := range mention.FindAllStringSubmatch(line, -1) {
				if !leadsSomewhere(pages, m[1], m[2]) {
					t.Errorf("%s names %s#%s", name, m[1], m[2])
				}
			}
		}
	}
}

func TestTheMapLinksEveryPage(t *testing.T) {
	const index = "docs/README.md"
	pages := files(t, ".md")
	linked := links(index, pages[index])
	for page := range pages {
		// The runbook at the top is only for the links of older alerts.
		if strings.HasPrefix(page, "docs/") && page != index && page != "docs/runbook.md" &&
			!slices.ContainsFunc(linked, func(link [2]string) bool { return link[0] == page }) {
			t.Errorf("%s does not link %s", index, page)
		}
	}
}

func TestStartAndGuidesStayUnderTenThousandWords(t *testing.T) {
	words := 0
	for page, text := range files(t, ".md") {
		if dir := path.Dir(page); (dir == "docs/start" || dir == "docs/guides") && !strings.HasSuffix(page, ".zh.md") {
			words += len(strings.Fields(text))
		}
	}
	if words == 0 || words >= 10_000 {
		t.Errorf("they have %d words", words)
	}
}
