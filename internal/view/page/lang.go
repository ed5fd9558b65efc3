package page

import (
	"context"
	"net/http"
	"sync"

	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/catalogue"
)

type langKey struct{}

// speaking gives a request with ?lang=zh its language. Accept-Language counts for nothing, so a program always gets English.
// The catalogue is read for the first such request.
func speaking(next http.Handler) http.Handler {
	chinese := sync.OnceValue(catalogue.Chinese)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("lang") == "zh" {
			r = r.WithContext(context.WithValue(r.Context(), langKey{}, chinese()))
		}
		next.ServeHTTP(w, r)
	})
}

func langOf(r *http.Request) words.Lang {
	l, _ := r.Context().Value(langKey{}).(words.Lang)
	return l
}

// translations answers with the catalogue, for the scripts' own texts; null for English.
func translations(w http.ResponseWriter, r *http.Request) { writeJSON(w, langOf(r).Catalogue) }

// refuse answers with words that the page shows.
func refuse(w http.ResponseWriter, r *http.Request, code int, format words.Msg, args ...any) {
	http.Error(w, langOf(r).F(format, args...), code)
}
