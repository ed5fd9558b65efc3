package claims

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	api "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

// ServeReleases is a driver that prepares nothing, for the claims that are left when a node has gone back
// to the device plugin. kubelet lets no pod end until a driver of this name has unprepared its claims.
func ServeReleases(ctx context.Context, socket net.Listener, books Books) error {
	server, r := grpc.NewServer(), &releaser{books: books}
	registration.RegisterRegistrationServer(server, r)
	api.RegisterDRAPluginServer(server, r)
	defer server.Stop()
	defer context.AfterFunc(ctx, server.Stop)()
	return server.Serve(socket)
}

type releaser struct {
	registration.UnimplementedRegistrationServer
	api.UnimplementedDRAPluginServer
	books Books
}

// GetInfo names no endpoint, so kubelet calls the socket on which it asked.
func (*releaser) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{Type: registration.DRAPlugin, Name: Driver, SupportedVersions: []string{api.DRAPluginService}}, nil
}

func (*releaser) NotifyRegistrationStatus(context.Context, *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	return &registration.RegistrationStatusResponse{}, nil
}

func (*releaser) NodePrepareResources(context.Context, *api.NodePrepareResourcesRequest) (*api.NodePrepareResourcesResponse, error) {
	return nil, status.Error(codes.FailedPrecondition, "npuguard: this node now offers its chips through the device plugin, and prepares no claim")
}

func (r *releaser) NodeUnprepareResources(ctx context.Context, req *api.NodeUnprepareResourcesRequest) (*api.NodeUnprepareResourcesResponse, error) {
	resp := &api.NodeUnprepareResourcesResponse{Claims: map[string]*api.NodeUnprepareResourceResponse{}}
	for _, c := range req.GetClaims() {
		if err := r.books.Unprepare(ctx, c.GetNamespace()+"/"+c.GetName(), c.GetUid()); err != nil {
			return nil, err
		}
		resp.Claims[c.GetUid()] = &api.NodeUnprepareResourceResponse{}
	}
	return resp, nil
}
