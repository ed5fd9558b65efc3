//go:build cluster

package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

// standIn plays the Ascend Device Plugin to kubelet, under its socket and device names.
type standIn struct {
	deviceplugin.UnimplementedDevicePluginServer
	isolated []string
}

func (c *cluster) startStandIn(isolated []string) (stop func()) {
	const endpoint = "Ascend910.sock"
	c.must(os.RemoveAll(deviceplugin.DevicePluginPath + endpoint)) // as the incumbent does with a socket that it finds
	listener, err := net.Listen("unix", deviceplugin.DevicePluginPath+endpoint)
	c.must(err)
	server := grpc.NewServer()
	deviceplugin.RegisterDevicePluginServer(server, &standIn{isolated: isolated})
	go func() { _ = server.Serve(listener) }() // it fails only by being stopped
	c.Cleanup(server.Stop)

	conn, err := grpc.NewClient("unix://"+deviceplugin.KubeletSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	c.must(err)
	defer conn.Close()
	offers := len(c.offers())
	_, err = deviceplugin.NewRegistrationClient(conn).Register(c.Context(),
		&deviceplugin.RegisterRequest{Version: deviceplugin.Version, Endpoint: endpoint, ResourceName: resource})
	c.must(err)
	c.await("the other plugin's offer", func() bool { return len(c.offers()) > offers })
	c.awaitAllocatable(int64(chipCount - len(isolated)))
	return server.Stop
}

func (*standIn) GetDevicePluginOptions(context.Context, *deviceplugin.Empty) (*deviceplugin.DevicePluginOptions, error) {
	return &deviceplugin.DevicePluginOptions{}, nil
}

func (s *standIn) ListAndWatch(_ *deviceplugin.Empty, stream deviceplugin.DevicePlugin_ListAndWatchServer) error {
	list := &deviceplugin.ListAndWatchResponse{}
	for id := range chipCount {
		device := &deviceplugin.Device{ID: chipName(id), Health: deviceplugin.Healthy}
		if slices.Contains(s.isolated, device.GetID()) {
			device.Health = deviceplugin.Unhealthy
		}
		list.Devices = append(list.Devices, device)
	}
	if err := stream.Send(list); err != nil {
		return err
	}
	<-stream.Context().Done()
	return nil
}

func (*standIn) Allocate(_ context.Context, req *deviceplugin.AllocateRequest) (*deviceplugin.AllocateResponse, error) {
	resp := &deviceplugin.AllocateResponse{}
	for _, container := range req.GetContainerRequests() {
		ids := strings.ReplaceAll(strings.Join(container.GetDevicesIds(), ","), "Ascend910-", "")
		resp.ContainerResponses = append(resp.ContainerResponses,
			&deviceplugin.ContainerAllocateResponse{Envs: map[string]string{"ASCEND_VISIBLE_DEVICES": ids}})
	}
	return resp, nil
}

// savedReason is an entry of UpgradeFaultReason.
type savedReason struct {
	Time  int64  `json:"upgrade_time"`
	Code  string `json:"fault_code"`
	Level string `json:"fault_level"`
	Type  string `json:"upgrade_type"`
}

var (
	strictName = regexp.MustCompile(`^Ascend910-[0-9]+$`)
	strictCode = regexp.MustCompile(`^([0-9a-f]+|AutofillFaultCode)$`)
)

// readAsIncumbent reads a ConfigMap by the rules of the Ascend Device Plugin and ClusterD, and
// fails where they would silently drop something. It shares no code with the cmwriter.
func (c *cluster) readAsIncumbent(data map[string]string) (isolated []string, reasons map[string][]savedReason) {
	c.Helper()
	var config struct {
		DeviceInfo struct {
			DeviceList map[string]string
			UpdateTime int64
		}
		CheckCode string
	}
	c.decode(data["DeviceInfoCfg"], &config)
	checked, err := json.Marshal(config.DeviceInfo)
	c.must(err)
	if sum := fmt.Sprintf("%x", sha256.Sum256(checked)); sum != config.CheckCode {
		c.Errorf("CheckCode is %s, want %s", config.CheckCode, sum)
	}

	isolated = split(data["ManuallySeparateNPU"])
	if text, present := data["UpgradeFaultReason"]; present {
		c.decode(text, &reasons)
	}
	names := slices.Clone(isolated)
	for name, list := range reasons {
		names = append(names, name)
		for _, reason := range list {
			if !strictCode.MatchString(reason.Code) {
				c.Errorf("the code %q would match no rule", reason.Code)
			}
		}
	}
	for _, name := range names {
		if !strictName.MatchString(name) {
			c.Errorf("%q would be skipped", name)
		}
	}
	return isolated, reasons
}
