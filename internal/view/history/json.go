package history

import (
	"bufio"
	"bytes"
	"context"
	"io"

	"github.com/npuguard/npuguard/internal/view/term"
)

// WriteJSON writes the [History], one item at a time. If more is not nil, it adds further fields, each after a comma.
func (r *Reading) WriteJSON(ctx context.Context, w io.Writer, more func(io.Writer) error) error {
	out := bufio.NewWriterSize(w, 64<<10) // it keeps its first error
	head, _, err := r.aroundItems()
	if err != nil {
		return err
	}
	var one bytes.Buffer
	before, end := string(head)+"\"items\": [\n    ", string(head)+"\"items\": []"
	if err := r.Each(ctx, func(it Item) error {
		one.Reset()
		if err := term.JSON(&one, it, "  "); err != nil {
			return err
		}
		_, _ = out.WriteString(before)
		before, end = ",\n    ", "\n  ]"
		_, err := out.Write(bytes.ReplaceAll(bytes.TrimSpace(one.Bytes()), []byte("\n"), []byte("\n    ")))
		return err
	}); err != nil {
		return err
	}
	_, tail, err := r.aroundItems()
	if err != nil {
		return err
	}
	_, _ = out.WriteString(end + string(tail))
	if more != nil {
		if err := more(out); err != nil {
			return err
		}
	}
	_, _ = out.WriteString("\n}\n")
	return out.Flush()
}

// aroundItems returns the JSON before and after the field of the items, without the closing brace.
// No text can pass for that field, as a string has its quotes escaped.
func (r *Reading) aroundItems() (head, tail []byte, err error) {
	var whole bytes.Buffer
	err = term.JSON(&whole, r.History, "  ")
	head, tail, _ = bytes.Cut(bytes.TrimSuffix(whole.Bytes(), []byte("\n}\n")), []byte(`"items": []`))
	return head, tail, err
}
