#!/usr/bin/env bash
# The first process of the namespaces that run.sh makes: it walls the machine off, starts the
# cluster, builds the images and runs the tests.
set -euo pipefail

if (($$ != 1)); then
	echo "$0 would remount this machine's file systems: use run.sh" >&2
	exit 1
fi

dir=$CLUSTER_DIR
node=npu-node
address=10.231.0.1
first_service=10.232.0.1
services=10.232.0.0/24
pods=10.233.0.0/24

contain() {
	mkdir -p "$dir"/{lib,log,home,tmp,sysctl,cni,dev,etc/upper,etc/work}
	mount --bind "$dir" "$dir"
	mount --bind "$GOCACHE" "$GOCACHE" # so that the image's build compiles only what has changed
	mount --bind "$dir/lib" /var/lib
	mount --bind "$dir/log" /var/log
	mount -t tmpfs tmpfs /run
	# Tests and pods add the driver's device nodes and settings to these two.
	mount -t overlay -o "lowerdir=/etc,upperdir=$dir/etc/upper,workdir=$dir/etc/work" overlay /etc
	mount -t tmpfs -o mode=755 tmpfs "$dir/dev"
	cp --archive --one-file-system /dev/. "$dir/dev"
	mount --bind /dev/pts "$dir/dev/pts"
	mount --move "$dir/dev" /dev
	export HOME=$dir/home TMPDIR=$dir/tmp PATH=$CLUSTER_CACHE/containerd:$CLUSTER_CACHE/tools/bin:$PATH:/usr/sbin KUBECONFIG=$dir/kubeconfig
	unset "${!XDG_@}"

	# Mounted afresh, each hierarchy has our cgroup as its root, and containers land under it.
	local hierarchies target type options setting
	hierarchies=$(findmnt --raw --noheadings --types cgroup,cgroup2 --output TARGET,FSTYPE,FS-OPTIONS)
	mount -t sysfs sysfs /sys
	mount -t tmpfs tmpfs /sys/fs/cgroup
	while read -r target type options; do
		mkdir -p "$target"
		[[ $options == *name=* ]] && options=none,name=${options##*name=}
		mount -t "$type" -o "$options" "$type" "$target"
	done <<<"$hierarchies"

	# kubelet insists on these values. It is shown plain files, and the kernel keeps its own.
	mount --bind /proc/sys /proc/sys
	mount --bind /proc/sys/net /proc/sys/net
	for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
		kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
		echo "${setting#*=}" >"$dir/sysctl/${setting//\//.}"
		mount --bind "$dir/sysctl/${setting//\//.}" "/proc/sys/${setting%=*}"
	done
	# Without "bind", the file system itself would turn read-only, for the whole machine.
	for target in /proc/sys /sys /; do mount -o remount,bind,ro "$target"; done
	mount --make-rshared /

	hostname "$node"
	ip link set lo up
	ip link add node0 type bridge
	ip address add "$address/24" dev node0
	ip link set node0 up
	ip route add "$services" dev node0
}

configure() {
	# One certificate is the authority, every server, the administrator and the signer of tokens.
	openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /O=system:masters/CN=admin -keyout "$dir/key" -out "$dir/cert" \
		-addext "subjectAltName=IP:$address,IP:$first_service" 2>/var/log/openssl.log
	install -m 600 /dev/stdin "$KUBECONFIG" <<-END
		{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		 "clusters": [{"name": "test", "cluster": {"server": "https://$address:6443", "certificate-authority": "$dir/cert"}}],
		 "users": [{"name": "test", "user": {"client-certificate": "$dir/cert", "client-key": "$dir/key"}}],
		 "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}
	END
	cat >"$dir/cni/pods.conflist" <<-END
		{"cniVersion": "1.0.0", "name": "pods", "plugins": [
		  {"type": "bridge", "bridge": "pods0", "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "$pods"}}]}
	END
	cat >"$dir/containerd.toml" <<-END
		version = 2
		disabled_plugins = ["io.containerd.internal.v1.opt"] # it writes to /opt
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "localhost/busybox:test"
		enable_cdi = true
		restrict_oom_score_adj = true # root may lack CAP_SYS_RESOURCE
		cni = {bin_dir = "/usr/lib/cni", conf_dir = "$dir/cni"}
	END
	cat >"$dir/kubelet.yaml" <<-END
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
		cgroupDriver: cgroupfs
		cgroupsPerQOS: false
		enforceNodeAllocatable: []
		protectKernelDefaults: true
		failSwapOn: false
		resolvConf: ""
		volumePluginDir: /var/lib/volume-plugins
		nodeStatusUpdateFrequency: 1s
		featureGates: {ResourceHealthStatus: true}
		# A full disk must neither delete images nor evict pods.
		imageGCHighThresholdPercent: 100
		evictionHard: {memory.available: 100Mi}
		tlsCertFile: $dir/cert
		tlsPrivateKeyFile: $dir/key
		authentication: {x509: {clientCAFile: $dir/cert}}
	END
}

start() { "$@" >>"/var/log/$1.log" 2>&1 & }

await() {
	local deadline=$((SECONDS + 180))
	until "$@" >/dev/null 2>&1; do
		if ((SECONDS > deadline)); then
			tail -n 15 /var/log/*.log >&2
			echo "gave up on: $*" >&2
			exit 1
		fi
		sleep 0.5
	done
}

# keep PROGRAM [ARGUMENT...] starts it again whenever a test stops it, with any more flags that the test put in /run/PROGRAM.flags.
keep() {
	local more
	touch "/run/$1.flags"
	while :; do
		mapfile -t more <"/run/$1.flags"
		start "$@" "${more[@]}"
		echo $! >"/run/$1.pid.new"
		mv "/run/$1.pid.new" "/run/$1.pid"
		wait $! 2>/dev/null || sleep 1
	done
}

start_cluster() {
	start etcd --data-dir /run/etcd
	start containerd --config "$dir/containerd.toml"
	keep kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$address" --service-cluster-ip-range "$services" \
		--authorization-mode RBAC --allow-privileged --feature-gates SizeBasedListCostEstimate=false,ResourceHealthStatus=true \
		--tls-cert-file "$dir/cert" --tls-private-key-file "$dir/key" --client-ca-file "$dir/cert" \
		--service-account-issuer test --service-account-key-file "$dir/cert" --service-account-signing-key-file "$dir/key" \
		--kubelet-client-certificate "$dir/cert" --kubelet-client-key "$dir/key" --kubelet-preferred-address-types InternalIP &
	await kubectl get --raw /readyz
	start kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 --root-ca-file "$dir/cert" \
		--service-account-private-key-file "$dir/key" --flex-volume-plugin-dir /var/lib/volume-plugins
	keep kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 &
	start kube-proxy --kubeconfig "$KUBECONFIG" --conntrack-max-per-core 0 # 0 keeps it off the machine's settings
	# Level 2 logs each list of devices that a plugin sends.
	keep kubelet --config "$dir/kubelet.yaml" --kubeconfig "$KUBECONFIG" --node-ip "$address" --v 2 \
		--node-labels workerselector=dls-worker-node &
	await kubectl wait --for condition=Ready "node/$node"
	await kubectl get serviceaccount default
}

# base_image NAME SOURCE DESTINATION [OPTION...] makes an image of one file or archive.
base_image() {
	local container
	container=$(buildah from scratch)
	buildah add --quiet "$container" "$2" "$3"
	buildah config --env PATH=/usr/local/go/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "${@:4}" "$container"
	buildah commit --quiet --rm "$container" "$1"
}

load_image() {
	buildah push --quiet "$1" "docker-archive:$dir/image.tar:$1"
	await ctr version
	ctr --namespace k8s.io images import "$dir/image.tar"
	rm "$dir/image.tar"
}

build_images() {
	local version
	version=$(sed -n 's/^appVersion: //p' ../../deploy/chart/Chart.yaml)
	base_image localhost/busybox:test /bin/busybox /bin/sh --cmd '["sh", "-c", "trap exit TERM INT; sleep 2147483647 & wait"]'
	base_image localhost/build:test "$CLUSTER_CACHE/build.tar" / --env "GOCACHE=$GOCACHE" --env "GOMODCACHE=$GOMODCACHE"
	base_image localhost/runtime:test "$CLUSTER_CACHE/runtime.tar" /
	buildah bud --pull-never --isolation chroot --file ../../deploy/Containerfile --tag "localhost/npuguard:$version" \
		--build-arg BUILD_BASE=localhost/build:test --build-arg RUNTIME_BASE=localhost/runtime:test \
		--volume "$GOROOT:/usr/local/go:ro" --volume "$GOMODCACHE:$GOMODCACHE:ro" --volume "$GOCACHE:$GOCACHE" ../..
	load_image localhost/busybox:test
	load_image "localhost/npuguard:$version"
	ctr --namespace k8s.io images tag "localhost/npuguard:$version" localhost/npuguard:next
}

contain
configure
build_images >/var/log/images.log 2>&1 &
images=$!
start_cluster
echo "the node is ready after $SECONDS s"
if ! wait "$images"; then
	cat /var/log/images.log >&2
	exit 1
fi
echo "the images are built after $SECONDS s"
NPUGUARD_CLUSTER_NODE=$node "$dir/cluster.test" -test.v -test.failfast -test.timeout 15m "$@"
