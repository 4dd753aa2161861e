#!/usr/bin/env bash
# PID 1 of the local sandbox: a one-node cluster, already in namespaces and cgroups of its own (see local.py).
# Usage: node.sh STATE_DIR IMAGE_ARCHIVE...
set -euo pipefail
STATE=$1 IP=10.200.0.1 PKI=$1/pki
shift
export KUBECONFIG=$STATE/super-admin.conf
unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY

hostname node-1
mount -t sysfs sysfs /sys
if grep -q '^[1-9]' /proc/self/cgroup; then
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controller _; do
    [[ -n $controller ]] || continue
    mkdir "/sys/fs/cgroup/${controller#name=}"
    mount -t cgroup -o "$([[ $controller == name=* ]] && echo none,)$controller" cgroup "/sys/fs/cgroup/${controller#name=}"
  done </proc/self/cgroup
else
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  mkdir /sys/fs/cgroup/init
  while read -r pid; do echo "$pid" >/sys/fs/cgroup/init/cgroup.procs || true; done </sys/fs/cgroup/cgroup.procs
  for controller in $(</sys/fs/cgroup/cgroup.controllers); do echo "+$controller" >/sys/fs/cgroup/cgroup.subtree_control; done
fi
mount -t tmpfs tmpfs /run
for folder in lib log; do
  mkdir -p "$STATE/$folder"
  mount --bind "$STATE/$folder" "/var/$folder"
done
# The kubelet would set these for the whole machine. It is shown private files that already read as it wants.
for pair in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${pair#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${pair%=*}"
done
mount --make-rshared /
ip link set lo up
ip link add cni0 type bridge
ip addr add $IP/24 dev cni0
ip link set cni0 up
ip route add default dev cni0

# Runs a program, and again whenever it ends, as systemd would. Its PID is in /run/NAME.pid.
# It stays down while /run/NAME.hold exists.
supervise() {
  local name=$1
  shift
  while true; do
    "$@" >>"/var/log/$name.log" 2>&1 &
    echo $! >"/run/$name.pid"
    wait $! || sleep .5
    while [[ -e /run/$name.hold ]]; do sleep .2; done
  done &
}

mkdir -p /run/cni-conf
cat >/run/cni-conf/10-bridge.conflist <<JSON
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "hairpinMode": true,
 "ipam": {"type": "host-local", "subnet": "10.200.0.0/24", "gateway": "$IP", "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON
cat - "$STATE/runtimes.toml" >/run/containerd.toml <<TOML
version = 2
[plugins."io.containerd.internal.v1.opt"]
  path = "/run/containerd-opt"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:dev"
  restrict_oom_score_adj = true  # root here may lack CAP_SYS_RESOURCE
  disable_hugetlb_controller = true
  disable_apparmor = true
  cni.bin_dir = "/usr/lib/cni"
  cni.conf_dir = "/run/cni-conf"
TOML
supervise containerd containerd --config /run/containerd.toml
(
  until ctr version >/dev/null 2>&1; do sleep .1; done
  for archive; do ctr -n k8s.io images import "$archive"; done
) &
importing=$!

version=$(kubeadm version -o short)
options=(--apiserver-advertise-address "$IP" --kubernetes-version "${version%%[-+]*}" --cert-dir "$PKI")
kubeadm init phase certs all "${options[@]}" >/dev/null
kubeadm init phase kubeconfig all "${options[@]}" --kubeconfig-dir "$STATE" >/dev/null
supervise etcd etcd --data-dir /run/etcd
supervise apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address $IP --allow-privileged \
  --service-cluster-ip-range 10.96.0.0/12 --authorization-mode Node,RBAC \
  --enable-admission-plugins NodeRestriction,OwnerReferencesPermissionEnforcement \
  --client-ca-file "$PKI/ca.crt" --tls-cert-file "$PKI/apiserver.crt" --tls-private-key-file "$PKI/apiserver.key" \
  --service-account-key-file "$PKI/sa.pub" --service-account-signing-key-file "$PKI/sa.key" \
  --service-account-issuer https://kubernetes.default.svc --kubelet-preferred-address-types InternalIP \
  --kubelet-client-certificate "$PKI/apiserver-kubelet-client.crt" --kubelet-client-key "$PKI/apiserver-kubelet-client.key"

cat >/run/kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: "$PKI/ca.crt"}}
cgroupDriver: cgroupfs
clusterDNS: [$IP]
clusterDomain: cluster.local
crashLoopBackOff: {maxContainerRestartPeriod: 5s}  # tests kill the same containers many times
evictionHard: {nodefs.available: "0%", imagefs.available: "0%"}
failSwapOn: false
featureGates:
  KubeletCrashLoopBackOffMax: true
  KubeletInUserNamespace: true  # tolerates a refused oom_score_adj or rlimit
imageGCHighThresholdPercent: 100
maxPods: 200
nodeStatusUpdateFrequency: 1s
resolvConf: ""
volumePluginDir: /run/volume-plugins
YAML
cat >/run/Corefile <<CONF
.:53 {
  bind $IP
  kubernetes cluster.local {
    kubeconfig $KUBECONFIG $(kubectl config current-context)
  }
}
CONF

until kubectl get --raw /readyz >/dev/null 2>&1; do sleep .3; done
kubectl create clusterrolebinding apiserver-to-kubelet --clusterrole system:kubelet-api-admin --user kube-apiserver-kubelet-client
supervise controllers kube-controller-manager --kubeconfig "$STATE/controller-manager.conf" --leader-elect=false \
  --use-service-account-credentials --root-ca-file "$PKI/ca.crt" --service-account-private-key-file "$PKI/sa.key" \
  --flex-volume-plugin-dir /run/volume-plugins
supervise scheduler kube-scheduler --kubeconfig "$STATE/scheduler.conf" --leader-elect=false
supervise proxy kube-proxy --kubeconfig "$KUBECONFIG" --conntrack-max-per-core 0 \
  --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
supervise coredns coredns -conf /run/Corefile
wait $importing
supervise kubelet kubelet --config /run/kubelet.yaml --kubeconfig "$STATE/kubelet.conf" --node-ip $IP
until kubectl wait node/node-1 --for condition=Ready >/dev/null 2>&1 && kubectl get sa default >/dev/null 2>&1; do sleep .3; done
touch "$STATE/ready"
wait
