package verb

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/catalogue"
)

// OfferLang adds --lang. A command without it speaks English.
func OfferLang(cmd *cobra.Command) {
	cmd.Flags().String("lang", "", "the `language` of the text, en or zh; by default that of the locale. JSON stays English")
}

// Lang returns the language in which the command is to speak. Data is for programs, and so always English.
func Lang(cmd *cobra.Command, data bool) (words.Lang, error) {
	flag := cmd.Flags().Lookup("lang")
	if flag == nil {
		return words.Lang{}, nil
	}
	// The kubectl plugin takes no other flag from the environment.
	l, err := catalogue.Choose(cmp.Or(flag.Value.String(), os.Getenv("NPUGUARD_LANG")))
	if data {
		return words.Lang{}, err
	}
	return l, err
}
