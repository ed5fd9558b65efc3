// Package digest is the key of a node's ConfigMap from which a reader with no bus gets the services' verdicts. It does no I/O.
//
// The key holds a [pb.Digest]. An annotation, the seal, ties it to one UpdateTime, so that a key is not believed
// once a person has edited it, or a writer that does not know it has left it behind.
package digest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// MaxBytes bounds the key's value.
	MaxBytes = 16<<10 - 1
	// maxUnpacked bounds what that may grow to.
	maxUnpacked = 64 << 10
	// format comes first in the value. It grows only if an older reader would misread what follows.
	format = 1
)

// Why a ConfigMap has no digest to go by.
var (
	ErrNoKey      = errors.New("its ConfigMap has no summary: the node runs an older npuguard, or another device plugin")
	ErrLeftBehind = errors.New("the summary in its ConfigMap was left behind: the node now runs an older npuguard, or another device plugin")
	ErrNewer      = errors.New("the summary in its ConfigMap has a newer format: upgrade this program")
	ErrNoRoom     = errors.New("other programs' keys leave its ConfigMap no room for a summary")
	ErrDamaged    = errors.New("the summary in its ConfigMap is not as npuguard wrote it")
)

// Put adds the key and its seal to a version of the ConfigMap, in at most so many bytes.
func (s Source) Put(o deviceinfo.Object, updateTime int64, room int) {
	value := ""
	for d := range s.drafts() {
		if value = encode(d); value != "" && len(value) <= min(room, MaxBytes) {
			break
		}
		value = ""
	}
	o.Data[deviceinfo.KeyDigest], o.Annotations[deviceinfo.AnnotationDigest] = value, seal(value, updateTime)+s.gist()
}

// ShownBy reports whether a version of the ConfigMap has a sound digest that lacks nothing worth a write.
func (s Source) ShownBy(o deviceinfo.Object, updateTime int64) bool {
	value, present := o.Data[deviceinfo.KeyDigest]
	return present && o.Annotations[deviceinfo.AnnotationDigest] == seal(value, updateTime)+s.gist()
}

// seal is all of the annotation but the gist, which only the writer reads.
func seal(value string, updateTime int64) string {
	sum := fnv.New32a()
	sum.Write([]byte(value))
	return fmt.Sprintf("%d %08x ", updateTime, sum.Sum32())
}

// encode returns "" for what a reader would refuse. S2 needs a table of a few KiB, where deflate takes a MiB.
func encode(d *pb.Digest) string {
	if proto.Size(d) > maxUnpacked || check(d) != nil {
		return ""
	}
	raw, err := proto.MarshalOptions{Deterministic: true}.Marshal(d)
	if err != nil {
		return ""
	}
	return strconv.Itoa(format) + ":" + base64.RawStdEncoding.EncodeToString(s2.Encode(nil, raw))
}

// Read returns the digest of a ConfigMap that anybody may have written, and the UpdateTime at which it held.
// An error is one of this package's.
func Read(o deviceinfo.Object) (d *pb.Digest, updateTime int64, err error) {
	value, present := o.Data[deviceinfo.KeyDigest]
	if !present {
		return nil, 0, ErrNoKey
	}
	updateTime = o.UpdateTime()
	sealed := o.Annotations[deviceinfo.AnnotationDigest]
	if !strings.HasPrefix(sealed, strconv.FormatInt(updateTime, 10)+" ") {
		return nil, 0, ErrLeftBehind
	}
	number, packed, _ := strings.Cut(value, ":")
	switch version, _ := strconv.ParseUint(number, 10, 16); {
	case version > format:
		return nil, 0, ErrNewer
	case len(value) > MaxBytes || !strings.HasPrefix(sealed, seal(value, updateTime)):
		return nil, 0, ErrDamaged
	case value == "":
		return nil, 0, ErrNoRoom
	case version != format:
		return nil, 0, ErrDamaged
	}
	if d, err = decode(packed); err != nil {
		return nil, 0, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	parts, _ := o.Parts() // they decide nothing here
	restore(d, parts)
	return d, updateTime, nil
}

func decode(text string) (*pb.Digest, error) {
	packed, err := base64.RawStdEncoding.DecodeString(text)
	if err != nil {
		return nil, err
	}
	if size, err := s2.DecodedLen(packed); err != nil || size > maxUnpacked {
		return nil, fmt.Errorf("it does not unpack to at most %d KiB", maxUnpacked>>10)
	}
	raw, err := s2.Decode(nil, packed)
	if err != nil {
		return nil, err
	}
	d := &pb.Digest{}
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(raw, d); err != nil {
		return nil, err
	}
	return d, check(d)
}
