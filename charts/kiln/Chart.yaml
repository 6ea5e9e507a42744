apiVersion: v2
name: kiln
description: A continuous profiler for Kubernetes, with live flame graphs from eBPF
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [profiling, ebpf, flamegraph, observability]
