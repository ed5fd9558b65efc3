// Package catalogue has the translations of what people read, as gettext files, and chooses the reader's language.
package catalogue

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"

	"github.com/leonelquinteros/gotext"

	"github.com/npuguard/npuguard/internal/model/words"
)

//go:embed zh/*.po
var files embed.FS

// Chinese reads the catalogue, which takes some milliseconds.
func Chinese() words.Lang {
	l := words.Lang{Tag: "zh", Catalogue: map[words.Msg]string{}}
	names, _ := fs.Glob(files, "zh/*.po") // the pattern is well formed
	var saved []words.Msg
	for _, name := range names {
		po := gotext.NewPoFS(files)
		po.ParseFile(name)
		for id, entry := range po.GetDomain().GetTranslations() {
			if id != "" && entry.IsTranslated() {
				l.Catalogue[words.Msg(id)] = entry.Get()
				if name == "zh/saved.po" {
					saved = append(saved, words.Msg(id))
				}
			}
		}
	}
	slices.Sort(saved) // so that of two forms that fit alike, it is always the same
	l.Forms = words.Forms(saved)
	return l
}

// Choose returns the language that a flag names, or with none that of the locale.
func Choose(flag string) (words.Lang, error) {
	switch flag {
	case "zh":
		return Chinese(), nil
	case "en":
		return words.Lang{}, nil
	case "":
		// A terminal that is set to GBK would garble what we write.
		locale := cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_MESSAGES"), os.Getenv("LANG"))
		if regexp.MustCompile(`(?i)^zh([_-][a-z_-]+)?(\.utf-?8)?(@.*)?$`).MatchString(locale) {
			return Chinese(), nil
		}
		return words.Lang{}, nil
	}
	return words.Lang{}, fmt.Errorf("--lang is %.40q: use en or zh", flag)
}
