package topofiles_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/topofiles"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// check wants what was read, or else the words of an error and nothing read.
func check[M ~map[K][]string, K comparable](t *testing.T, read func(configfile.Source) (M, []*pb.Problem), cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		got, problems := read(configfile.Source{Name: "f.json", Data: []byte(text)})
		said := strings.Join(pick.Each(problems, words.Problem), "\n")
		if good := strings.HasPrefix(want, "map["); good == configfile.HasError(problems) || good == (got == nil) ||
			good && fmt.Sprint(got) != want || !good && !strings.Contains(said, want) {
			t.Errorf("%.200s gave %v, %q; want %s", text, got, said, want)
		}
	}
}

func TestNICMap(t *testing.T) {
	list := func(items string) string { return `{"npuNics":[` + items + `]}` }
	check(t, topofiles.NICMap, map[string]string{
		list(`{"npuId":0,"nicNames":["b","a"]},{"npuId":3,"nicNames":[]}`): "map[0:[b a] 3:[]]",
		"\ufeff" + list(`{"NpuID":"1","nicNames":" a",}`):                  "map[1:[a]]",
		list(``):                               "map[]",
		`{}`:                                   "npuNics is missing",
		`{"npuNics":[`:                         "f.json:1:13: not valid JSON",
		list(`{"nicNames":["a"]}`):             "npuId is missing",
		list(`{"npuId":0}`):                    "nicNames must be a list",
		list(`{"npuId":-1,"nicNames":["a"]}`):  "a whole number from 0 to 255",
		list(`{"npuId":0,"nicName":["a"]}`):    `did you mean "nicNames"`,
		list(`{"npuId":0,"nicNames":["a,b"]}`): "is no NIC's name",
		list(`{"npuId":0,"nicNames":[` + strings.Repeat(`"a",`, 16) + `"a"]}`): "at most 16 names",
		list(`{"npuId":0,"nicNames":["a"]},{"npuId":0,"nicNames":["b"]}`):      "npuId 0 is given twice",
	})
	if nics, problems := topofiles.NICMap(configfile.Source{Err: fs.ErrNotExist}); nics != nil || problems != nil {
		t.Errorf("no file gave %v, %v", nics, problems)
	}
}

func TestWiring(t *testing.T) {
	edge := func(layer int, link string, chip int, ports string) string {
		return fmt.Sprintf(`{"net_layer":%d,"link_type":%q,"local_a":%d,"local_a_ports":[%s],"local_b":7,"position":"DEVICE"},`, layer, link, chip, ports)
	}
	check(t, topofiles.Wiring, map[string]string{
		`{"version":"2.0","edge_list":[` + edge(0, "PEER2NET", 1, `"0/4","1/5"`) + edge(1, "PEER2NET", 1, `"0/1"`) + edge(0, "PEER2PEER", 1, `"0/2"`) +
			edge(0, "PEER2NET", 1, `"1/5","0/6"`) + edge(0, "PEER2NET", 2, `"0/4"`) + `{}]}`: "map[1:[0/4 1/5 0/6] 2:[0/4]]",
		`{"peer_count":1}`:                "map[]",
		``:                                "the file is empty",
		`{"edge_list":[`:                  "not valid JSON",
		`{"edge_list":[{"local_a":"1"}]}`: "unexpected string at .edge_list",
	})
}
