package configfile

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// FromConfigMaps takes the configuration files out of ConfigMap manifests, in YAML or JSON: one,
// several documents, or a List. The result is keyed by the names that a mounted volume gives them.
//
// A file written as a `|` block keeps the manifest's name, lines and columns. Any other is called
// `manifest[key]`, and positions count within its value.
func FromConfigMaps(src Source) (map[string]Source, []*pb.Problem) {
	text, err := Decode(src.Data)
	m := manifest{report: &Report{file: src.Name}, lines: strings.Split(string(text), "\n"), files: map[string]Source{}}
	if err != nil {
		m.report.Errorf("cannot be read: %v", err)
		return nil, m.report.Problems()
	}
	m.report.setText(text)
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			m.report.Errorf("not valid YAML: %s%s", strings.TrimPrefix(err.Error(), "yaml: "), m.likelyCause())
			return nil, m.report.Problems()
		}
		for _, object := range document.Content {
			m.readObject(object)
			for _, item := range child(object, "items").Content {
				m.readObject(item)
			}
		}
	}
	if len(m.files) == 0 && m.report.errors == 0 {
		m.report.Errorf("nothing here has `kind: ConfigMap` and any of the keys %s", strings.Join(Names(), ", "))
	}
	return m.files, m.report.Problems()
}

type manifest struct {
	report *Report
	lines  []string
	files  map[string]Source
}

// likelyCause names what often breaks a pasted manifest, if there is any. The parser may give not even a line.
func (m manifest) likelyCause() string {
	for i, line := range m.lines {
		if strings.HasPrefix(line, "\t") {
			return fmt.Sprintf(" (line %d is indented with a tab)", i+1)
		}
		if strings.HasPrefix(line, "```") {
			return fmt.Sprintf(" (line %d is a Markdown fence)", i+1)
		}
		if strings.ContainsAny(line, "\u00A0\u3000") {
			return fmt.Sprintf(" (line %d has a special space character)", i+1)
		}
	}
	return ""
}

// child gives the value of a mapping's key, or an empty node.
func child(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return &yaml.Node{}
}

func (m manifest) readObject(object *yaml.Node) {
	if child(object, "kind").Value != "ConfigMap" {
		return
	}
	// kubectl puts a file that is not UTF-8 under binaryData.
	for _, section := range []string{"data", "binaryData"} {
		pairs := child(object, section).Content
		for i := 0; i+1 < len(pairs); i += 2 {
			m.readKey(pairs[i], pairs[i+1], section == "binaryData")
		}
	}
}

func (m manifest) readKey(key, value *yaml.Node, binary bool) {
	name := key.Value
	if !slices.Contains(Names(), name) {
		if meant, found := Suggest(name, Names()); found {
			m.errorf(key, "the key %.40q is not read: did you mean %q?", name, meant)
		}
		return
	}
	if _, twice := m.files[name]; twice {
		m.errorf(key, "%s is given twice", name)
		return
	}
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	if value.Kind != yaml.ScalarNode {
		m.errorf(key, "%s must be text: put | after the colon, and indent the file below it", name)
		return
	}
	src := Source{Name: m.report.file + "[" + name + "]", Data: []byte(value.Value)}
	if binary {
		src.Data, src.Err = base64.StdEncoding.DecodeString(value.Value)
	} else if placed, ok := m.inPlace(value); ok {
		src = Source{Name: m.report.file, Data: placed}
	}
	m.files[name] = src
}

// inPlace gives a `|` block with the indentation and the line numbers that it has in the manifest.
func (m manifest) inPlace(value *yaml.Node) ([]byte, bool) {
	block := strings.Split(strings.TrimRight(value.Value, "\n"), "\n")
	end := value.Line + len(block)
	if value.Style&yaml.LiteralStyle == 0 || end > len(m.lines) || strings.HasPrefix(value.Value, byteOrderMark) {
		return nil, false
	}
	written := m.lines[value.Line:end]
	// YAML knows more line breaks than we do, so its count may be off.
	if !slices.EqualFunc(block, written, func(a, b string) bool { return strings.TrimLeft(a, " ") == strings.TrimLeft(b, " ") }) {
		return nil, false
	}
	return []byte(strings.Repeat("\n", value.Line) + strings.Join(written, "\n")), true
}

// errorf places an error at the first character of node's line that is not indentation.
func (m manifest) errorf(node *yaml.Node, format string, args ...any) {
	line := max(min(node.Line, len(m.lines)), 1) - 1
	indent := len(m.lines[line]) - len(strings.TrimLeft(m.lines[line], " "))
	m.report.add(m.report.lineStarts[line]+indent, false, "", format, args...)
}
