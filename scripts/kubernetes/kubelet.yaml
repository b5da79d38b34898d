apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://@DIR@/containerd.sock
volumePluginDir: "@DIR@/volume-plugins"
cgroupRoot: /@GROUP@
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
makeIPTablesUtilChains: false
featureGates: {KubeletInUserNamespace: true}
resolvConf: ""
# The disk is the host's, however full that is.
evictionHard: {nodefs.available: 1Mi}
imageGCHighThresholdPercent: 100
# Only this cluster's own network can reach it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
