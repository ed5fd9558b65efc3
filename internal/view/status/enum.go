package status

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/npuguard/npuguard/internal/model/occasion"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Wire is a protobuf enum.
type Wire interface {
	~int32
	fmt.Stringer
	protoreflect.Enum
}

// Enum is a value as its service published it, so that the linter holds a switch over it to the schema.
// It may be of a later version: the code after such a switch must not take it for good news.
type Enum[E Wire] struct{ Value E }

// Level is how bad a fault or a chip is.
type Level = Enum[pb.Level]

// Of wraps a value.
func Of[E Wire](value E) Enum[E] { return Enum[E]{value} }

// Values lists those that this version knows, without the unspecified one.
func Values[E Wire]() (values []Enum[E]) {
	all := E(0).Descriptor().Values()
	for i := 1; i < all.Len(); i++ {
		values = append(values, Of(E(all.Get(i).Number())))
	}
	return values
}

// String is the public spelling, such as "in-use". Levels and hooks have that of the configuration files.
func (e Enum[E]) String() string {
	switch value := any(e.Value).(type) {
	case pb.Level:
		return value.Label()
	case pb.Hook:
		return occasion.HookName(value)
	case pb.ResetMode:
		return cmp.Or(e.slug(), "unknown")
	}
	return e.slug()
}

func (e Enum[E]) slug() string {
	if e.Value == 0 {
		return ""
	}
	return strings.ReplaceAll(e.Words(), " ", "-")
}

// Words is for a sentence, such as "timed out".
func (e Enum[E]) Words() string {
	return words.Enum(e.Value, strings.TrimSuffix(E(0).String(), "UNSPECIFIED"))
}

// MarshalText writes [Enum.String].
func (e Enum[E]) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText is its inverse, for the values that this version knows.
func (e *Enum[E]) UnmarshalText(text []byte) error {
	for _, *e = range append(Values[E](), Enum[E]{}) {
		if e.String() == string(text) {
			return nil
		}
	}
	return fmt.Errorf("%q is no %s", text, e.Value.Descriptor().Name())
}
